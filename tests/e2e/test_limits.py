"""Rates and concurrency that routes share."""
import shutil
import signal
import time

import pytest

from harness import ROOT, Mock, numbered, until


def most_in_a_window(times, seconds):
    return max(sum(start <= other < start + seconds for other in times) for start in times)


def test_two_routes_and_a_job_never_get_a_429(site):
    mock = Mock(site, "--count", "20", "--per", "1")
    delete = f"exec: [curl, -sS, -X, DELETE, '{mock.url}/tags/x'], limit: api"
    site.write(f"""\
        streams: {{s: {{}}, bulk: {{}}}}
        limits: {{api: {{count: 20, per: 1s}}}}
        routes:
          a: {{from: s, {delete}}}
          b: {{from: s, {delete}}}
          free: {{from: bulk, exec: ['true']}}
        jobs: {{j: {{list: seq 20, {delete}}}}}
        """)
    site.publish(numbered(25))
    site.publish(numbered(200), stream="bulk")
    site.start()
    job = site.background("job run", "j")
    site.reaches("free", done=200)
    assert len(mock.stats()["deletes"]) < 60
    assert job.wait(30) == 0
    until(lambda: len(mock.stats()["deletes"]) == 70)
    until(lambda: time.monotonic() - mock.stats()["deletes"][-1] > 1.5)
    site.publish(numbered(15))
    until(lambda: site.route("a")["done"] == site.route("b")["done"] == 40)
    assert mock.stats()["refused"] == 0 and most_in_a_window(mock.stats()["deletes"], 1) <= 20


def test_a_child_that_is_slow_to_start_does_not_bunch_up_a_rate(site):
    site.route_of("serve: [sh, -c, 'sleep 0.5; exec \"$@\"', --, WORKER, serve], limit: l",
                  more="limits: {l: {count: 10, per: 1s}}")
    site.publish(numbered(25))
    site.drain()
    assert most_in_a_window([start["time"] for start in site.trace()], 1) <= 10


def test_a_rate_holds_across_kills(site):
    site.route_of("exec: [WORKER, exec], limit: l", more="limits: {l: {count: 2, per: 1500ms}}")
    site.publish(numbered(4))
    for started in range(1, 5):
        runtime = site.start()
        until(lambda: len(site.names()) >= started)
        runtime.stop(signal.SIGKILL)
    assert most_in_a_window([start["time"] for start in site.trace()], 1.5) <= 2


def test_priority_goes_first_and_equals_take_turns(site):
    keys = "from: s, serve: [WORKER, serve], limit: one"
    site.write(f"""\
        streams: {{s: {{}}}}
        limits: {{one: {{concurrency: 1}}}}
        routes: {{a: {{{keys}}}, b: {{{keys}}}, vip: {{{keys}, priority: 5}}}}
        """).publish(numbered(10, seconds=0.02))
    site.drain()
    order = [start["route"] for start in site.trace()]
    assert order[:12].count("vip") == 10
    assert all(first != second for first, second in zip(order[13:27], order[14:28]))
    ends = [end["time"] for end in site.trace("end")]
    assert all(end <= start["time"] for end, start in zip(ends, site.trace()[1:]))


@pytest.mark.parametrize("limit", ["concurrency: 2", "count: 2, per: 1h"])
def test_one_slow_key_delays_no_other(site, limit):
    site.route_of("serve: [WORKER, serve], order: none, limit: l", stream="{key: /k}",
                  more=f"limits: {{l: {{{limit}, per_key: true}}}}")
    site.publish(numbered(5000, k="slow", do="wait") + [{"n": k, "k": k} for k in "abc"])
    site.start()
    until(lambda: sorted(site.names("end")) == list("abc"))
    assert len(site.names()) == (5 if "concurrency" in limit else 4)
    site.touch("go")
    if "concurrency" in limit:
        site.reaches(done=5003, backlog=0)


def test_cost_is_weighed_and_an_impossible_one_is_rejected(site):
    site.route_of("serve: [WORKER, serve], order: strict, limit: l",
                  more="limits: {l: {count: 100, per: 500ms, cost: /c}}")
    site.publish([{"c": 60}, {"c": 101}, {"c": "many"}, {}, {"c": 60}])
    site.drain(code=3)
    first, second = site.trace()
    assert second["time"] - first["time"] > 0.4
    assert [d["reason"] for d in site.dead()] == ["rejected"] * 3
    assert "101 is above limit l" in site.dead()[0]["error"]


def test_throttled_holds_the_whole_limit(site):
    site.write("""\
        streams: {s: {}, t: {}}
        limits: {l: {concurrency: 8}}
        routes:
          r: {from: s, serve: [WORKER, serve], limit: l}
          other: {from: t, serve: [WORKER, serve], limit: l}
        """).publish([{"n": "x", "do": "throttled", "after": "1s", "times": 1}])
    site.start()
    site.reaches(throttled=1)
    site.publish([{"n": "y"}], stream="t")
    site.reaches("other", done=1)
    assert min(s["time"] for s in site.trace()[1:]) - site.trace()[0]["time"] >= 1


def test_the_registry_example(site, monkeypatch):
    mock = Mock(site)
    monkeypatch.setenv("REGISTRY", mock.url)
    shutil.copytree(ROOT / "configs/registry", site.folder, dirs_exist_ok=True)
    assert "180 items from 2 pages, and filter out 20" in site.call("job run", "cleanup", "--dry-run").out
    assert mock.stats()["tags"] == 200
    site.call("job run", "cleanup")
    # Of the 140 or 141 tags that are old, a tenth are releases and two are deployed.
    assert (mock.stats()["tags"], mock.stats()["refused"]) == (76, 0)
