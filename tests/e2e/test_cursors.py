"""Retention, streams that were replaced, and the commands that move routes."""
import shutil

import pytest

from harness import numbered, until

STRICT = "exec: [WORKER, exec], order: strict"


@pytest.mark.data_folder
def test_keep_frees_space_but_never_an_unsettled_event(site):
    site.write("""\
        streams: {s: {retention: {keep: 100ms}}, unread: {retention: {keep: 100ms}}}
        routes:
          r: {from: s, exec: [WORKER, exec], match: {/n: [bad, dead]}, retry: {backoff: 1h},
              exit_codes: {rejected: [65]}}
          slow: {from: s, exec: ['true'], match: {/n: []}}
        """)
    site.publish([{"n": "bad", "do": "fail"}, {"n": "dead", "do": "rejected"}]
                 + numbered(20_000, padding="x" * 1000))
    site.publish([{}], stream="unread")
    site.call("pause", "slow")
    runtime = site.start()
    site.reaches(filtered=20_000, retrying=1, dead=1)
    runtime.stop()
    site.call("run", "--max-lifetime", "1s", code=4)
    assert site.stats()["streams"]["s"]["first"] == 1 and site.disk_use("streams/**/*") > 20e6
    site.call("resume", "slow")
    site.start()
    until(lambda: site.disk_use("streams/**/*") < 1e6)
    assert site.read() == [] and site.read("unread") == ["{}"]
    assert site.dead()[0]["data"]["n"] == "dead" and site.route()["retrying"] == 1


def test_keep_counts_from_when_events_were_settled(site):
    site.route_of("exec: ['true']", stream="{retention: {keep: 2s}}").publish([{}])
    until(lambda: site.route()["lag_seconds"] > 2)
    site.drain()
    assert site.read() == ["{}"]


def test_a_cursor_that_a_cap_has_passed_heals_and_counts(site):
    site.route_of(STRICT, stream="{retention: {max_size: 1KiB}}").publish(numbered(2))
    site.drain()
    site.publish([{"n": n, "padding": "x" * 200} for n in range(2, 100)])
    first = site.stats()["streams"]["s"]["first"]
    assert first == 97 and site.route()["skipped"] == 94
    site.drain()
    assert site.names() == [0, 1, 96, 97, 98, 99]
    assert ["skipped 94 events" in notice for notice in site.notices("cursor_skipped")] == [True]
    assert {"done": 6, "skipped": 94, "backlog": 0}.items() <= site.route().items()


def test_max_age_drops_unread_events(site):
    site.route_of("pull: true", stream="{retention: {max_age: 300ms}}").publish([{}])
    site.start()
    until(lambda: site.read() == [])


@pytest.mark.parametrize("how", ["restored", "recreated"])
@pytest.mark.parametrize("new", [1, 30])
@pytest.mark.data_folder
def test_a_replaced_stream_skips_nothing_new(site, how, new):
    site.route_of(STRICT + ", exit_codes: {rejected: [65]}").publish(numbered(3))
    shutil.copytree(site.data / "streams", site.folder / "copy")
    site.publish([{"n": "dead", "do": "rejected"}] + numbered(5))
    site.drain(code=3)
    shutil.rmtree(site.data / "streams")
    if how == "restored":
        shutil.copytree(site.folder / "copy", site.data / "streams")
    site.publish([{"n": f"new {n}"} for n in range(new)])
    assert site.route()["backlog"] == new
    site.drain()
    assert site.names()[9:] == [f"new {n}" for n in range(new)]
    assert site.notices("cursor_reset") and len(site.dead()) == 1


@pytest.mark.data_folder
def test_a_stream_deleted_under_a_running_runtime(site):
    site.route_of(STRICT).publish(numbered(3))
    site.start()
    site.reaches(done=3)
    shutil.rmtree(site.data / "streams")
    site.publish(numbered(5))
    site.reaches(done=8)


def test_pause_waits_for_attempts_and_survives_a_restart(site):
    site.route_of(STRICT).publish(numbered(2, do="wait"))
    runtime = site.start()
    until(site.names)
    pausing = site.background("pause", "r", "--wait")
    site.reaches(state="paused")
    assert pausing.poll() is None
    site.touch("go")
    assert pausing.wait(10) == 0 and site.route()["done"] == 1
    runtime.stop()
    site.start()
    assert site.route()["state"] == "paused" and site.names() == [0]
    site.call("resume", "r")
    site.reaches(done=2)


@pytest.mark.parametrize("running", [False, True])
def test_seek_says_what_it_skips_and_replays(site, running):
    site.route_of(STRICT + ", retry: {backoff: 1h}")
    site.publish(numbered(3) + [{"n": "bad", "do": "fail"}] + numbered(2))
    runtime = site.start()
    site.reaches(done=3, retrying=1)
    running or runtime.stop()
    assert "skips 3 events and replays 0" in site.call("seek", "r", "newest").out
    assert {"backlog": 0, "retrying": 0, "skipped": 3}.items() <= site.route().items()
    assert "skips 0 events and replays 2" in site.call("seek", "r", "5").out
    running or site.drain()
    site.reaches(done=5)
    site.call("pause", "r")
    assert "replays 6" in site.call("seek", "r", "1h").out
    assert "skips 6" in site.call("seek", "r", "2999-01-01T00:00:00Z").out
    assert "replays 6" in site.call("seek", "r", "oldest").out
    site.call("seek", "r", "99", code=2)


def test_seek_ends_a_hung_attempt(site):
    site.route_of(STRICT).publish([{"n": "hung", "do": "hang"}, {"n": "next"}])
    site.start()
    until(site.names)
    site.call("seek", "r", "2")
    site.reaches(done=1, skipped=1, backlog=0)


def test_a_rename_replays_nothing(site):
    site.route_of(STRICT).publish(numbered(2))
    site.drain()
    site.publish([{"n": "later"}])
    renamed = "streams: {s: {}}\nroutes: {new: {from: s, exec: [WORKER, exec]%s}}"
    for command in ("check", "run"):
        assert "renamed_from: r" in site.write(renamed % "").call(command, code=2).err
    site.write(renamed % ", renamed_from: r").drain()
    site.drain()
    assert site.names() == [0, 1, "later"] and list(site.stats()["routes"]) == ["new"]


def test_start_newest_and_forget(site):
    site.route_of(STRICT).publish(numbered(2))
    site.drain()
    site.write("streams: {s: {}}\nroutes: {new: {from: s, exec: [WORKER, exec], start: newest}}")
    assert "leftover_route" in site.drain().err
    site.publish([{"n": "later"}])
    site.start()
    site.reaches("new", done=1, backlog=0)
    assert {"in_topology": False, "backlog": 1}.items() <= site.route().items()
    site.call("forget", "new", code=1)
    site.call("forget", "r")
    assert list(site.stats()["routes"]) == ["new"]


def test_a_new_order_applies_to_events_that_are_retrying(site):
    keys = "exec: [WORKER, exec], retry: {backoff: 1s}, order: "
    site.route_of(keys + "none").publish([{"n": "first", "do": "fail", "times": 1}], "--key", "k")
    runtime = site.start()
    site.reaches(retrying=1)
    runtime.stop()
    site.route_of(keys + "key").publish([{"n": "second"}], "--key", "k")
    site.drain()
    assert site.names("end") == ["first", "second"]
