"""Three real nodes on PostgreSQL, which come, go, die and freeze."""
import os
import signal
import time
from collections import Counter

import pytest

from fleet import (
    SERVE,
    assert_keys_started_in_order,
    assert_output_is_once_and_in_order,
    keyed,
    lead_of,
    start_node,
    start_three,
)
from harness import ROOT, Mock, is_alive, numbered, until

KEYED = "{key: /k}\n  out: {}"


@pytest.fixture
def site(site, postgres):
    site.database = postgres.new_database()
    return site


def nodes_that_ran(site):
    return Counter(line["node"] for line in site.trace())


def victim_of(site, role):
    lead = lead_of(site)
    return lead if role == "lead" else next(name for name in "abc" if name != lead)


def test_nodes_that_start_together_make_the_schema_once_and_share_the_work(site):
    site.route_of(f"{SERVE}, concurrency: 2")
    nodes = [site.background("run", "--node", name, env={**os.environ, "NODE": name}) for name in "abc"]
    until(lambda: [node["state"] for node in site.stats()["nodes"].values()] == ["running"] * 3)
    site.publish(numbered(30, do="wait"))
    until(lambda: len(site.trace()) == 6)
    assert [node["holds"] for node in site.stats()["nodes"].values()] == [{"r": 2}] * 3
    assert "2 of r" in site.call("actor-stats").out
    site.touch("go")
    site.reaches(done=30, backlog=0)
    assert [node.stop() for node in nodes] == [0] * 3
    assert sorted(site.names()) == list(range(30))
    assert not site.stats()["running"]


def test_a_node_that_joins_late_takes_long_events_off_the_backlog(site):
    site.route_of(f"{SERVE}, concurrency: 1").publish(numbered(3, do="wait"))
    start_three(site)
    until(lambda: nodes_that_ran(site) == {"a": 1, "b": 1, "c": 1})


def test_a_lead_that_stops_hands_over_and_nothing_runs_twice(site):
    site.route_of(f"{SERVE}, to: out", KEYED)
    nodes = start_three(site)
    site.publish(keyed(900, 30, seconds=0.01))
    for _ in range(2):
        done = site.route()["done"]
        until(lambda: site.route()["done"] > min(done + 50, 899))
        assert nodes.pop(lead_of(site)).stop() == 0
    site.reaches(done=900, orphaned=0)
    assert sorted(site.names()) == list(range(900))
    assert_output_is_once_and_in_order(site, 900)


@pytest.mark.parametrize("role", ["lead", "helper"])
def test_a_node_that_restarts_hands_its_work_to_the_front_at_once(site, role):
    site.route_of(f"{SERVE}, concurrency: 1, to: out", KEYED, "lease: 10m")
    nodes = start_three(site)
    events = keyed(300, 50)
    site.publish([{**event, "do": "wait"} for event in events[:3]] + events[3:])
    until(lambda: len(site.trace()) == 3)
    name = victim_of(site, role)
    orphan = next(line["n"] for line in site.trace() if line["node"] == name)
    nodes[name].stop(signal.SIGKILL)
    start_node(site, name)
    until(lambda: len(site.trace()) == 4)
    assert site.names()[3] == orphan
    site.touch("go")
    site.reaches(done=300, orphaned=1)
    assert len(site.trace()) == 301  # The other nodes' attempts went on.
    assert_output_is_once_and_in_order(site, 300)


@pytest.mark.parametrize("role", ["lead", "helper"])
def test_a_node_that_is_killed_for_good_loses_its_claims_after_the_lease(site, role):
    site.route_of(f"{SERVE}, concurrency: 2, to: out", KEYED, "lease: 2s")
    nodes = start_three(site)
    name = victim_of(site, role)
    site.publish(keyed(600, 200, seconds=0.05))
    until(lambda: nodes_that_ran(site)[name] > 4)
    nodes[name].stop(signal.SIGKILL)
    site.reaches(done=600, dead=0)
    started = site.names()
    again = [at for at, n in enumerate(started) if n in started[:at]]
    assert site.route()["orphaned"] >= max(len(again), 1) and all(at < 450 for at in again)
    assert site.stats()["nodes"][name]["state"] == "stopped"
    assert_keys_started_in_order(site)
    assert_output_is_once_and_in_order(site, 600)


@pytest.mark.parametrize("role", ["lead", "helper"])
def test_a_frozen_nodes_children_die_before_its_events_run_elsewhere(site, role):
    site.route_of(f"{SERVE}, concurrency: 1, to: out", KEYED, "lease: 2s")
    nodes = start_three(site)
    name = victim_of(site, role)
    site.publish(keyed(3, 3, do="hang", times=1))
    until(lambda: len(site.trace()) == 3)
    held = next(line for line in site.trace() if line["node"] == name)
    start_node(site, "d")
    nodes[name].send_signal(signal.SIGSTOP)
    until(lambda: site.names().count(held["n"]) == 2)
    assert not is_alive(held["pid"])
    nodes[name].send_signal(signal.SIGCONT)
    until(lambda: "lease_lost" in nodes[name].log())
    site.publish([{"n": 9, "do": "wait"}] * 2)
    until(lambda: nodes_that_ran(site)[name] == 2)
    assert len(site.trace()) <= 6 and site.route()["failures"] == 0


@pytest.mark.parametrize("role", ["lead", "helper"])
def test_a_thawed_nodes_late_result_is_refused(site, role):
    site.script(
        "work",
        """
        echo "$NODE" >> started
        until [ -e go ]; do sleep 0.01; done
        echo "\\"$NODE\\""
    """,
    )
    site.route_of("exec: [./work], concurrency: 1, to: out", "{}\n  out: {}", "lease: 2s")
    nodes = start_three(site)
    name = victim_of(site, role)
    site.publish(numbered(3))
    until(lambda: len(site.text("started").split()) == 3)
    nodes[name].send_signal(signal.SIGSTOP)
    site.touch("go")
    site.reaches(done=3)
    nodes[name].send_signal(signal.SIGCONT)
    until(lambda: "lease_lost" in nodes[name].log())
    assert [node.stop() for node in nodes.values()] == [0] * 3
    assert len(site.read("out")) == site.route()["done"] == 3 and f'"{name}"' not in site.read("out")


def test_two_live_nodes_cannot_share_a_name(site):
    site.route_of(SERVE, more="lease: 2s")
    start_node(site, "a")
    assert "already node a" in site.call("run", "--node", "a", code=1).err
    site.route_of(SERVE, more="lease: 2s\ndata: elsewhere")
    assert "already node a in PostgreSQL" in site.call("run", "--node", "a", code=1).err
    assert site.stats()["nodes"]["a"]["state"] == "running"


def test_three_nodes_share_one_limit_through_a_change_of_lead(site):
    mock = Mock(site, "--count", "40", "--per", "1")
    site.write(
        """
        streams: {s: {format: text}}
        routes:
          r: &fetch {from: s, limit: api, exec: [./fetch], concurrency: 1}
          q: *fetch
        limits: {api: {count: 40, per: 1s}}
    """
    )
    site.script("fetch", f"echo $NODE >> nodes; curl -sS -X DELETE {mock.url}/tags/any; exec sleep 0.1")
    nodes = start_three(site)
    site.publish(map(str, range(100)))
    until(lambda: site.route()["done"] > 40)
    assert nodes[lead_of(site)].stop() == 0
    site.reaches(done=100)
    site.reaches("q", done=100)
    assert (mock.stats()["refused"], len(mock.stats()["deletes"])) == (0, 200)
    assert set(site.text("nodes").split()) == set("abc")


def test_a_new_lead_counts_the_attempts_that_are_running(site):
    site.route_of(f"{SERVE}, limit: l", more="limits: {l: {concurrency: 3}}\nlease: 3s")
    nodes = start_three(site)
    site.publish(numbered(9, do="wait"))
    until(lambda: nodes_that_ran(site) == {"a": 1, "b": 1, "c": 1})
    nodes[lead_of(site)].stop(signal.SIGKILL)
    until(lambda: site.route()["orphaned"] == 1 and len(site.trace()) == 4)
    assert site.stats()["limits"]["l"]["running"] == site.route()["in_flight"] == 3
    site.touch("go")
    site.reaches(done=9)


def test_each_slot_of_a_schedule_runs_once(site):
    site.write("lease: 1s\njobs: {j: {every: 300ms, format: text, exec: 'cat >> slots'}}")
    began = time.monotonic()
    nodes = start_three(site)
    for how in (signal.SIGTERM, signal.SIGSTOP):
        runs = site.stats()["jobs"]["j"]["runs"]
        until(lambda: site.stats()["jobs"]["j"]["runs"] > runs + 3)
        stopped = nodes[lead_of(site, "j")]
        stopped.send_signal(how)
    runs = site.stats()["jobs"]["j"]["runs"]
    until(lambda: site.stats()["jobs"]["j"]["runs"] > runs + 3)
    stopped.send_signal(signal.SIGCONT)
    until(lambda: site.stats()["jobs"]["j"]["runs"] > runs + 7)
    site.call("pause", "j", "--wait")
    job, route = site.stats()["jobs"]["j"], site.route("j")
    assert job["runs"] <= (time.monotonic() - began) / 0.3 + 1
    numbers = [run["number"] for run in job["history"]]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert (
        len(site.text("slots").split()) <= route["done"] + route["orphaned"]
        and route["done"] <= job["runs"] + 1
    )


def test_a_run_goes_on_with_its_pins_on_another_node(site):
    site.script("work", 'until [ -e go ]; do touch waiting; sleep 0.01; done; cat "$SPILLWAY_PINS/p" >> seen')
    site.write("lease: 1s\njobs: {j: {pins: {p: 'echo $NODE'}, list: seq 3, format: text, exec: [./work]}}")
    nodes = start_three(site)
    first = lead_of(site, "j")
    asked = site.background("job run", "j")
    until(lambda: (site.folder / "waiting").exists())
    nodes[first].stop(signal.SIGKILL)
    until(lambda: site.route("j")["orphaned"] > 0)
    site.touch("go")
    assert asked.wait(30) == 0 and site.text("seen").split() == [first] * 3


def test_commands_reach_every_node(site):
    site.route_of(f"{SERVE}, concurrency: 1")
    nodes = start_three(site)
    site.publish(numbered(3, do="hang", times=1))
    until(lambda: len(site.trace()) == 3)
    site.call("demote", "r", next(line["event"] for line in site.trace() if line["node"] == "c"))
    site.reaches(dead=1)
    site.call("seek", "r", "oldest")
    site.reaches(done=3)
    site.route_of(f"{SERVE}, concurrency: 2").call("reload")
    assert all("r changed" in node.log() for node in nodes.values())
    site.publish(numbered(6, do="wait"))
    site.reaches(in_flight=6)


def test_a_followed_file_is_read_once_by_the_nodes_that_have_it(site):
    site.route_of(SERVE, "{follow: events.jsonl}")
    start_three(site)
    with open(site.folder / "events.jsonl", "a", buffering=1) as file:
        for n in range(500):
            print(f'{{"n":{n}}}', file=file)
    site.reaches(done=500, backlog=0)
    assert sorted(site.names()) == list(range(500))


def test_the_walk_through_in_the_manual_works(site):
    page = (ROOT / "docs/nodes.md").read_text()
    site.file.write_text(page.split("```yaml\n")[1].split("```")[0])
    path = f"{site.command('run')[0].parent}:{os.environ['PATH']}"
    steps = page.split("```sh\n")[1].split("```")[0].replace("fleet.yaml", "topology.yaml")
    script = site.spawn(
        ["bash", "-ec", "trap 'kill $(jobs -p) || true' EXIT\n" + steps],
        env={**os.environ, "PATH": path, "DATABASE_URL": site.database},
    )
    assert script.wait(60) == 0, script.log()
    assert "Running on 3 of 3 nodes" in script.out.read_text()


def test_a_rename_waits_for_the_last_node_that_runs_the_old_name(site):
    site.route_of(f"{SERVE}, concurrency: 1")
    nodes = start_three(site)
    site.publish(numbered(6, do="wait"))
    until(lambda: len(site.trace()) == 3)
    site.write(f"streams: {{s: {{}}}}\nroutes: {{q: {{from: s, renamed_from: r, {SERVE}}}}}").call("reload")
    until(lambda: "still runs" in nodes["a"].log())
    site.touch("go")
    site.reaches("q", done=6, orphaned=0)
    assert sorted(site.names()) == list(range(6)) and list(site.stats()["routes"]) == ["q"]
