"""Long-lived children, keys, batches, outages and chains."""
import collections
import json
import random
import signal
import sys

import pytest

from harness import descendants_of, is_alive, numbered, outcomes, peak_megabytes, until

QUICK = "retry: {max_attempts: 2, backoff: 1ms}"


def test_children_stay_alive_and_end_with_their_input(site):
    site.route_of("serve: [WORKER, serve], concurrency: 2").publish(numbered(500))
    site.drain()
    pids = {start["pid"] for start in site.trace()}
    assert sorted(site.names()) == list(range(500))
    assert len(pids) <= 2 and not any(map(is_alive, pids))


def test_every_status(site):
    site.route_of("serve: [WORKER, serve], retry: {max_attempts: 1, max_age: 1m}")
    site.publish([{"n": "rejected", "do": "rejected"}, {"n": "failed", "do": "fail"},
                  {"n": "snoozed", "do": "snoozed", "after": "300ms", "times": 2},
                  {"n": "throttled", "do": "throttled", "after": "50ms", "times": 2},
                  {"n": "too long", "do": "snoozed", "after": "2m"},
                  {"n": "no unit", "do": "snoozed", "after": 30}])
    site.drain(code=3)
    assert [(d["data"]["n"], d["reason"]) for d in site.dead()] == [
        ("rejected", "rejected"), ("failed", "attempts"), ("too long", "age"), ("no unit", "attempts")]
    snoozes = [s["time"] for s in site.trace() if s["n"] == "snoozed"]
    assert snoozes[2] - snoozes[0] >= 0.6 and {s["attempt"] for s in site.trace()} == {1}


def test_heartbeats_hold_off_the_idle_timeout_but_not_the_wall_cap(site):
    site.route_of("serve: [WORKER, serve], idle_timeout: 700ms, timeout: 2500ms, "
                  "retry: {max_attempts: 1}")
    site.publish([{"n": "slow", "heartbeats": 12}, {"do": "hang"}, {"heartbeats": 1000}])
    site.drain(code=3)
    assert [outcomes(d) for d in site.dead()] == [["idle_timeout"], ["timeout"]]
    assert site.names("end") == ["slow"]


def test_a_silent_timeout_hints_at_a_flush(site):
    site.route_of("serve: [sh, -c, 'cat > /dev/null'], timeout: 200ms, retry: {max_attempts: 1}")
    site.publish([{}])
    site.drain(code=3)
    assert "flush" in site.dead()[0]["error"]


def test_stray_and_repeated_replies_settle_nothing(site):
    site.route_of("serve: [WORKER, serve], concurrency: 1, prefetch: 4, retry: {max_attempts: 1}")
    stray = ["plain words", "[1]", '{"status":"done"}', '{"id":"ID","status":"done"}']
    stray += [json.dumps({"id": str(n), "status": "done"}) for n in range(5)]
    site.publish([{"n": "noisy", "say": stray}, {"n": "bad", "do": "fail"}])
    assert "plain words" in site.drain(code=3).err
    assert [d["data"]["n"] for d in site.dead()] == ["bad"] and site.route()["done"] == 1


@pytest.mark.parametrize("sharing", ["serve: [WORKER, serve], prefetch: 32",
                                     "serve: [WORKER, serve, --threads], multiplex: 32",
                                     "serve: [WORKER, serve], batch: 100",
                                     "exec: [WORKER, exec], batch: 100"])
@pytest.mark.parametrize("do,reason", [("die", "orphans"), ("hang", "attempts"), ("fail", "attempts")])
def test_one_bad_event_among_many_is_demoted_alone(site, sharing, do, reason):
    site.route_of(f"{sharing}, concurrency: 2, timeout: 1s, retry: {{max_attempts: 1, max_orphans: 1}}")
    events = numbered(100)
    events[17]["do"] = do
    site.publish(events)
    site.drain(code=3)
    assert [(d["event"], d["reason"], len(d["attempts"])) for d in site.dead()] == [("s:18", reason, 1)]
    assert site.route()["done"] == 99


def test_a_batch_reply_may_give_each_event_a_status(site):
    site.route_of("serve: [WORKER, serve, --each], batch: 10, to: t, retry: {max_attempts: 1}",
                  stream="{}\n  t: {}")
    site.publish([{"n": n, "do": "fail" if n == 3 else "ok", "emit": [n]} for n in range(10)])
    site.drain(code=3)
    assert site.names() == list(range(10)) and site.read("t") == list("012456789")


def test_waiting_in_the_prefetch_queue_is_not_timed(site):
    site.route_of("serve: [WORKER, serve], concurrency: 1, prefetch: 16, timeout: 800ms")
    site.publish(numbered(16, seconds=0.15))
    site.drain()
    assert site.names() == list(range(16)) and site.route()["timeouts"] == 0


def test_multiplex_works_on_many_at_once(site):
    site.route_of("serve: [WORKER, serve, --threads], concurrency: 1, multiplex: 8")
    site.publish(numbered(12, do="wait"))
    site.start()
    until(lambda: len(site.names()) == 8)
    assert site.route()["in_flight"] == 8
    site.touch("go")
    site.reaches(done=12)


@pytest.mark.parametrize("mebibytes", [20, 40])
def test_an_oversized_reply_fails_one_event(site, mebibytes):
    site.route_of("serve: [WORKER, serve], concurrency: 1, prefetch: 8, to: t, "
                  "retry: {max_attempts: 1}", stream="{}\n  t: {}")
    site.publish([{"emit": [1]}, {"mebibytes": mebibytes}, {"emit": [3]}])
    site.drain(code=3)
    assert [d["event"] for d in site.dead()] == ["s:2"] and site.read("t") == ["1", "3"]


def test_children_are_recycled(site):
    site.route_of("serve: [WORKER, serve], concurrency: 1, prefetch: 4, recycle_after: 10")
    site.publish(numbered(35))
    site.drain()
    assert list(collections.Counter(s["pid"] for s in site.trace()).values()) == [10, 10, 10, 5]


@pytest.mark.parametrize("worker", ["serve: [WORKER, serve], retire_after: 200ms", "exec: [WORKER, exec]"])
def test_an_idle_route_keeps_no_process(site, worker):
    runtime = site.route_of(worker).start()
    assert descendants_of(runtime.pid) == []
    for done in (8, 16):
        site.publish(numbered(8))
        site.reaches(done=done, failures=0, orphaned=0)
        until(lambda: descendants_of(runtime.pid) == [])
    assert all(actor["restarts"] == 0 for actor in site.stats()["actors"])


def test_a_child_that_fails_while_its_siblings_succeed_is_replaced(site):
    site.script("child", r"""
        status=done; mkdir sick 2>/dev/null && status=failed
        while IFS='"' read -r _ _ _ id _; do
          sleep 0.01; echo "{\"id\":\"$id\",\"status\":\"$status\"}"
        done""")
    site.route_of("serve: [./child], concurrency: 2, retry: {backoff: 500ms}").publish(numbered(100))
    site.drain()
    assert site.notices("child_replaced") and site.route()["failures"] < 20


def test_a_child_that_dies_before_reading_costs_nothing(site):
    site.script("child", f'[ -e fixed ] || exit 1\nexec {sys.executable} "$@"')
    site.route_of("serve: [./child, -SI, WORKER, serve], retry: {max_attempts: 1, max_orphans: 1}")
    site.file.write_text(site.file.read_text().replace(f"-SI, {sys.executable}, ", ""))
    site.publish(numbered(2))
    site.start()
    until(lambda: len(site.notices("restart")) > 8)
    site.touch("fixed")
    site.reaches(done=2, dead=0, orphaned=0)


def test_a_failing_key_with_a_huge_backlog_holds_only_itself(site):
    site.script("child", f"""exec {sys.executable} -c '
import json, os, sys
last = -1
for line in sys.stdin:
    request = json.loads(line)
    events = [event["data"] for event in request["events"]]
    fails = events[0]["k"] == "bad" and not os.path.exists("fixed")
    if not fails:
        with open("order", "a") as order:
            order.write("".join("%s %d\\n" % (e["k"], e["n"]) for e in events))
    print(json.dumps(dict(id=request["id"], status="failed" if fails else "done")), flush=True)'""")
    site.route_of("serve: [./child], batch: 500, retry: {max_attempts: 1000, backoff: 200ms, factor: 1}",
                  stream="{key: /k}")
    site.publish(numbered(300_000, k="bad", padding="x" * 200) + [{"n": 0, "k": "good"}])
    runtime = site.start()
    site.reaches(done=1)
    assert site.text("order") == "good 0\n"
    site.touch("fixed")
    site.reaches(done=300_001, backlog=0)
    assert site.text("order").splitlines()[1:] == [f"bad {n}" for n in range(300_000)]
    assert peak_megabytes(runtime.pid) < 64


def test_a_slow_key_holds_only_itself(site):
    site.route_of("serve: [WORKER, serve]", stream="{key: /k}")
    site.publish(numbered(5000, k="slow", do="wait") + [{"n": "other", "k": "other"}])
    site.start()
    until(lambda: site.names("end") == ["other"])
    site.touch("go")
    site.reaches(done=5001)
    assert site.names("end")[1:] == list(range(5000))


def test_an_outage_demotes_nothing_and_ends_by_itself(site):
    site.route_of("serve: [WORKER, serve], retry: {max_attempts: 2, backoff: 5ms, max_backoff: 20ms}")
    site.touch("down")
    site.publish(numbered(1000))
    runtime = site.start()
    until(lambda: site.route()["failures"] > 1020)
    runtime.stop()
    site.start()
    enough = site.route()["failures"] + 40
    until(lambda: site.route()["failures"] > enough)
    assert {"state": "outage", "dead": 0}.items() <= site.route().items()
    # A probed event goes behind those that have failed so far, which at first may be only a few.
    starts = site.trace()
    all_tried = max(index for index, start in enumerate(starts) if start["attempt"] == 1)
    probes = [start["n"] for start in starts if start["attempt"] > 1]
    later = [start["n"] for start in starts[all_tried + 1:]]
    assert all(a != b for a, b in zip(probes, probes[1:])) and len(set(later)) == len(later) >= 40
    (site.folder / "down").unlink()
    site.reaches(done=1000, dead=0, state="idle")


def test_a_hanging_event_does_not_take_every_probe(site):
    site.route_of("serve: [WORKER, serve], timeout: 300ms, "
                  "retry: {backoff: 1ms, max_backoff: 50ms, max_attempts: 1000}")
    site.touch("down")
    site.publish([{"seconds": 600}] + numbered(30))
    site.start()
    until(lambda: site.route()["timeouts"] >= 2 and site.route()["state"] == "outage")
    (site.folder / "down").unlink()
    site.reaches(done=30)


def test_a_snoozed_event_runs_during_an_outage(site):
    site.route_of("serve: [WORKER, serve], retry: {backoff: 300ms, factor: 1000, max_backoff: 1h}")
    site.publish([{"n": "x", "do": "snoozed", "after": "1s", "times": 1}] + numbered(500, do="fail"))
    site.start()
    site.reaches(done=1)


def test_until_idle_gives_up_on_an_outage_past_max_age(site):
    site.route_of("serve: [WORKER, serve], retry: {max_age: 500ms, backoff: 100ms}")
    site.publish(numbered(100, do="fail"))
    assert "outage" in site.drain(code=4).err
    assert site.route()["backlog"] > 90


def test_a_good_event_among_poison_is_not_delayed(site):
    site.route_of("serve: [WORKER, serve], retry: {backoff: 1h}")
    site.publish(numbered(700, do="fail") + [{"n": "good"}] + numbered(300, do="fail"))
    site.start()
    site.reaches(done=1, retrying=1000)


def test_a_little_poison_is_demoted_by_count(site):
    site.route_of(f"serve: [WORKER, serve], {QUICK}")
    site.publish([{"n": n, "do": "fail" if n % 40 == 7 else "ok"} for n in range(200)])
    site.drain(code=3)
    assert [(d["reason"], len(d["attempts"])) for d in site.dead()] == [("attempts", 2)] * 5


def test_match_expiry_and_dead_to(site):
    site.write("""\
        streams: {s: {key: /t}, repairs: {}}
        routes:
          r: {from: s, exec: [WORKER, exec], match: {/t: [created, 7]}}
          nothing: {from: s, exec: ['false'], match: {/t: []}}
          old: {from: s, exec: ['true'], expire_after: 1ms, dead_to: repairs, match: {/n: 0}}
        """)
    site.publish([{"n": 0, "t": "created"}, {"n": 1, "t": "deleted"}, {"n": 2, "t": 7}, {"n": 3}])
    site.drain(code=3)
    assert sorted(site.names()) == [0, 2]
    assert (site.route()["filtered"], site.route("nothing")["filtered"]) == (2, 4)
    assert [json.loads(line) for line in site.read("repairs")] == site.dead("old")
    assert site.dead("old")[0]["reason"] == "expired"
    site.call("dead retry", "old", "--all")
    site.drain()
    assert site.route("old")["done"] == 1


def test_output_comes_only_from_the_attempt_that_succeeded(site):
    site.script("work", """\
        [ "$1" = invalid ] && { echo 'not json'; exit 0; }
        echo "{\\"attempt\\": $SPILLWAY_ATTEMPT}"; [ "$SPILLWAY_ATTEMPT" = 2 ]""")
    site.route_of(f"exec: [./work, '{{{{}}}}'], to: t, {QUICK}", stream="{format: text}\n  t: {}")
    site.publish(["flaky", "invalid"])
    site.drain(code=3)
    assert site.read("t") == ['{"attempt": 2}'] and "no valid event" in site.dead()[0]["error"]


def test_a_chain_yields_each_output_once_through_repeated_kills(site):
    site.write("""\
        streams: {s: {}, middle: {}, results: {}}
        routes:
          first: {from: s, serve: [WORKER, serve], prefetch: 8, to: middle}
          second: {from: middle, serve: [WORKER, serve], to: results}
        """)
    site.publish([{"emit": [{"seconds": 0.002, "emit": [n]}]} for n in range(4000)])
    chance = random.Random(1)
    for _ in range(12):
        goal = min(site.route("second")["done"] + chance.randrange(1, 300), 4000)
        runtime = site.background("run")
        until(lambda: site.route("second")["done"] >= goal)
        runtime.stop(signal.SIGKILL)
    site.drain()
    assert sorted(map(int, site.read("results"))) == list(range(4000))
    assert len(site.read("middle")) == 4000
