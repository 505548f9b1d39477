"""The database itself: outages, bad connections, publishing from SQL, and moving data in and out."""
import json
import os
import signal
import subprocess
import threading
import time
import urllib.request

import pytest

from fleet import SERVE, assert_output_is_once_and_in_order, keyed, start_node, start_three
from harness import descendants_of, is_alive, numbered, until
from proxy import Proxy

KEYED = "{key: /k}\n  out: {}"
STRICT = f"{SERVE}, to: out, retry: {{max_attempts: 1, max_orphans: 1}}"


@pytest.fixture
def site(site, postgres):
    site.database = postgres.new_database()
    return site


@pytest.fixture
def proxy(site, postgres):
    """Stands between the nodes and the server. Commands go straight to it."""
    made = Proxy(postgres.port)
    direct, site.database = site.database, "${DATABASE}"
    os.environ["DATABASE"] = direct
    made.url = direct.replace(f":{postgres.port}/", f":{made.port}/")
    yield made
    made.close()


def assert_nothing_was_charged(site):
    route = site.route()
    assert (route["dead"], route["failures"], route["orphaned"]) == (0, 0, 0)


@pytest.mark.parametrize("lease", ["1m", "1s"])
def test_nodes_wait_out_a_crash_of_the_server(site, postgres, lease):
    site.route_of(STRICT, "{key: /k, id: /n}\n  out: {}", f"lease: {lease}")
    nodes = start_three(site)
    events = keyed(2000, 40, seconds=0.005)

    def publish_until_acknowledged():
        for at in range(0, len(events), 25):
            until(lambda: site.publish(events[at:at + 25], code=None).returncode == 0)

    publisher = threading.Thread(target=publish_until_acknowledged)
    publisher.start()
    until(lambda: site.route()["done"] > 200)
    postgres.crash()
    said = "lease_lapsed" if lease == "1s" else "store_unreachable"
    until(lambda: all(said in node.log() for node in nodes.values()))
    postgres.start()
    publisher.join()
    site.reaches(done=2000, backlog=0)
    until(lambda: all("store_recovered" in node.log() for node in nodes.values()))
    assert_nothing_was_charged(site)
    assert_output_is_once_and_in_order(site, 2000)
    assert lease == "1s" or len(site.trace()) == 2000


def test_a_consumer_that_follows_waits_out_crashes_of_the_server(site, postgres):
    site.route_of("pull: true, concurrency: 400, timeout: 1s, retry: {max_attempts: 1000, backoff: 10ms}")
    site.publish(numbered(30))
    consumer = site.background("next", "r", "--follow")

    def received():
        return {line["events"][0]["data"]["n"] for line in consumer.lines() if "events" in line}

    for _ in range(3):
        before = len(consumer.lines())
        until(lambda: any("events" in line for line in consumer.lines()[before:]))
        postgres.crash()
        until(lambda: any(line.get("notice") == "store_unreachable" for line in consumer.lines()[before:]))
        postgres.start()
    site.publish([{"n": "last"}])
    until(lambda: received() == {*range(30), "last"})
    assert consumer.stop() == 0


def test_a_server_that_freezes_past_the_lease_costs_no_node_its_claims(site, postgres):
    site.route_of(STRICT, KEYED, "lease: 2s")
    nodes = start_three(site)
    site.publish(keyed(600, 40, seconds=0.03))
    until(lambda: site.route()["done"] > 100)
    master = int((postgres.folder / "data/postmaster.pid").read_text().split()[0])
    server = [master, *descendants_of(master)]
    for how in (signal.SIGSTOP, signal.SIGCONT):
        for pid in filter(is_alive, server):
            os.kill(pid, how)
        lease_ends = time.monotonic() + 2.5
        until(
            lambda: all("lease_lapsed" in n.log() for n in nodes.values()) and time.monotonic() > lease_ends
        )
    site.reaches(done=600)
    assert_nothing_was_charged(site)


@pytest.mark.parametrize("fault", ["cut", "stall", b"commit_route", b"exchange_mail"])
def test_nodes_get_over_bad_connections(site, proxy, fault):
    site.route_of(STRICT, KEYED, "lease: 6s")
    nodes = [start_node(site, name, DATABASE=proxy.url) for name in "abc"]
    site.publish(keyed(1200, 40, seconds=0.02))
    for done in (100, 400, 700):
        until(lambda: site.route()["done"] > done)
        if isinstance(fault, bytes):
            proxy.swallow = fault
        else:
            getattr(proxy, fault)()
    site.reaches(done=1200, backlog=0)
    assert proxy.swallow is None
    assert fault not in ("stall", b"commit_route") or any("store_unreachable" in n.log() for n in nodes)
    assert_nothing_was_charged(site)
    assert_output_is_once_and_in_order(site, 1200)


def test_a_node_that_is_cut_off_stops_its_children_and_heeds_sigterm(site, proxy):
    site.route_of(STRICT, KEYED, "lease: 3s")
    alone = start_node(site, "a", DATABASE=proxy.url)
    site.publish(keyed(1, 1, do="hang", times=1))
    child = until(site.trace)[0]["pid"]
    start_node(site, "b")
    proxy.stall(new_ones_too=True)
    until(lambda: len(site.trace()) == 2)
    assert not is_alive(child) and "lease_lapsed" in alone.log()
    site.reaches(done=1, dead=0)
    alone.stop()
    command = site.background("publish", "s", "topology.yaml", env={**os.environ, "DATABASE": proxy.url})
    assert command.wait(30) == 1 and "cannot connect to PostgreSQL" in command.log()


@pytest.mark.parametrize(
    "change, cause, code",
    [
        (lambda url, server: url.replace(server.password, "hunter2"), "password authentication failed", 1),
        (lambda url, server: url + "x", "does not exist", 1),
        (
            lambda url, server: url.replace(f":{server.port}/", f":{server.closed_port}/"),
            "Connection refused",
            1,
        ),
        (lambda url, server: url.replace(server.password, "hunter2%zz"), "no valid PostgreSQL URL", 2),
        (lambda url, server: url.replace(server.password, "hunter2/hunter2"), "written as %40 or %2F", 2),
        (lambda url, server: url.replace(server.password, "a@hunter2"), "written as %40 or %2F", 2),
    ],
)
def test_a_bad_address_gets_a_clear_error_without_the_password(site, postgres, change, cause, code):
    closed = Proxy(postgres.port)
    closed.close()
    postgres.closed_port = closed.port
    site.database = change(site.database, postgres)
    site.route_of(SERVE)
    for words in (["run"], ["actor-stats"], ["publish", "s"]):
        said = site.call(*words, code=code, stdin="1\n").err
        assert cause in said and "hunter2" not in said and postgres.password not in said


def test_an_empty_address_does_not_fall_back_on_a_folder(site, monkeypatch):
    monkeypatch.setenv("DATABASE", "")
    refusal = site.write("database: ${DATABASE}\nstreams: {s: {}}").publish([{}], code=2).err
    assert "database: is empty" in refusal and not site.data.exists()


def test_a_newer_schema_is_refused(site, postgres):
    site.route_of(SERVE).drain()
    postgres.sql("UPDATE spillway.fleet SET version = 99", site.database)
    assert "format version 99" in site.call("run", code=1).err


def test_sql_publishes_with_its_transaction(site, postgres):
    site.route_of(SERVE, "{key: /k, id: /n}").start()
    psql = [postgres.programs / "psql", "-XAtq", site.database]
    left_open = site.spawn(psql, stdin=subprocess.PIPE, text=True, bufsize=1)
    print("""BEGIN; SELECT 'sent', spillway.publish('s', '{"n":"slow"}');""", file=left_open.stdin)
    until(left_open.out.read_text)
    postgres.sql(
        """BEGIN; SELECT spillway.publish('s', '{"n":"undone"}'); ROLLBACK;
        SELECT spillway.publish('s', jsonb_build_object('n', n % 2, 'k', 'a')) FROM generate_series(0, 3) n;
        SELECT spillway.publish('s', '{"n":2}', key => 'b', delay => '0.2s')""",
        site.database,
    )
    site.publish([{"n": 3}])
    site.reaches(done=4)
    print("COMMIT;", file=left_open.stdin)
    site.reaches(done=5, backlog=0)
    assert {line["n"]: line["key"] for line in site.trace()} == {
        0: "a",
        1: "a",
        2: "b",
        3: None,
        "slow": None,
    }


def test_sql_refuses_a_bad_event_and_needs_no_right_to_the_tables(site, postgres):
    site.route_of(SERVE, "{max_event_size: 1KiB}").call("check")
    for arguments, cause in (
        ("'t', '1'", "no stream 't'"),
        ("'s', '{'", "invalid input syntax for type json"),
        ("'s', repeat('1', 2000)", "max_event_size"),
        ("'s', NULL", "is NULL"),
    ):
        with pytest.raises(RuntimeError, match=cause):
            postgres.sql(f"SELECT spillway.publish({arguments})", site.database)
    postgres.sql("CREATE ROLE app; GRANT USAGE ON SCHEMA spillway TO app", site.database)
    postgres.sql(
        "SET ROLE app; SELECT spillway.publish('s', '{}'), spillway.publish('s', '1e999999')", site.database
    )
    with pytest.raises(RuntimeError, match="permission denied"):
        postgres.sql("SET ROLE app; SELECT spillway.leave_fleet(1)", site.database)
    site.call("backup", "copy")
    assert site.read()[0] == "{}"
    site.database = None
    assert site.route_of(SERVE, more="data: copy").read()[0] == "{}"


def stored(site):
    stats = site.stats()
    for route in stats["routes"].values():
        del route["lag_seconds"]
    return (
        stats["streams"],
        stats["routes"],
        stats["jobs"]["j"]["history"],
        stats["notices"],
        site.dead(),
        site.read(),
        site.read("f"),
        site.call("token").out,
    )


def test_a_data_folder_moves_in_whole_and_a_backup_comes_out_whole(site):
    def topology(more=""):
        site.route_of(
            f"{SERVE}, retry: {{backoff: 1h}}",
            "{key: /k, id: /n}\n  f: {follow: f.jsonl}",
            "  p: {from: s, pull: true}\njobs: {j: {exec: ['true']}}\n" + more,
        )

    database, site.database = site.database, None
    topology()
    (site.folder / "f.jsonl").write_text("1\n2\n")
    site.publish(
        [
            {"n": 0, "do": "rejected"},
            {"n": 1, "k": "a", "do": "fail", "times": 1},
            {"n": 2, "k": "a"},
            {"n": 3, "in a segment": "x" * 150_000},
            "no json",
            {"n": 4, "do": "hang", "times": 1},
        ],
        code=3,
    )
    site.publish([{"n": 5}], "--delay", "1h")
    runtime = site.start()
    site.call("job run", "j")
    site.reaches(done=1, dead=1, retrying=1, in_flight=1)
    until(lambda: 4 in site.names())
    delivery = json.loads(site.call("next", "p").out.splitlines()[0])["delivery"]
    site.database = database
    topology()
    assert "spillway import" in site.call("actor-stats", code=2).err
    assert "stop it first" in site.call("import", code=1).err
    runtime.stop(signal.SIGKILL)
    site.database = None
    topology()
    site.call("token")
    before = stored(site)

    site.database = database
    topology()
    site.call("import")
    assert stored(site) == before
    assert "moved already" in site.call("import", code=1).err
    site.call("backup", "copy")
    site.database = None
    topology()
    assert "was moved into PostgreSQL" in site.call("publish", "s", code=1).err
    topology("data: copy")
    assert stored(site) == before
    site.database = database
    topology("data: copy")
    assert "holds Spillway's data already" in site.call("import", code=1).err

    topology()
    site.start()
    site.publish([{"n": 3}, {"n": 6}])
    site.call("hurry", "r")
    site.call("ack", "p", delivery)
    site.call("job run", "j")
    site.reaches(done=5, backlog=0, orphaned=1)
    assert site.read("f") == ["1", "2"] and site.stats()["jobs"]["j"]["runs"] == 2


def test_every_node_answers_http_for_all_with_one_token(site):
    site.route_of(SERVE, more="http: 127.0.0.1:0")
    nodes = start_three(site)
    token = site.call("token").out.strip()
    for node in nodes.values():
        url = until(lambda: node.log().partition("listening: on ")[2].partition(";")[0])
        for path, body in (("/streams/s", json.dumps(numbered(1)[0]).encode()), ("/api/stats", None)):
            request = urllib.request.Request(url + path, body, {"Authorization": "Bearer " + token})
            answer = json.load(urllib.request.urlopen(request))
        assert list(answer["nodes"]) == list("abc")
    site.reaches(done=3)
