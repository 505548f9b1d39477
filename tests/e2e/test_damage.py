"""Damaged files in a data folder: they are named, and hold up as little as they can."""
import contextlib
import json
import signal
import sqlite3

import pytest

from harness import numbered, until


@pytest.mark.data_folder
def test_a_damaged_stream_stops_only_its_own_routes(site):
    site.write("""\
        streams: {s: {}, t: {}}
        routes: {r: {from: s, exec: ['true']}, fine: {from: t, exec: ['true']}}
        """).publish([{}])
    site.drain()
    damaged = site.data / "streams/s.db"
    damaged.write_bytes(b"not a database" * 1000)
    runtime = site.start()
    site.publish([{}], stream="t")
    site.reaches("fine", done=1)
    assert "s.db is damaged" in site.publish([{}], code=1).err
    assert runtime.stop() == 0 and "s.db is damaged" in runtime.log()
    assert damaged.read_bytes() == b"not a database" * 1000


@pytest.mark.data_folder
def test_a_damaged_record_in_a_sound_file_is_named(site):
    site.route_of("exec: ['true']").publish(numbered(3))
    with contextlib.closing(sqlite3.connect(site.data / "streams/s.db", isolation_level=None)) as database:
        database.execute("UPDATE chunks SET events = substr(events, 1, 25)")
    assert "s.db is damaged" in site.call("read", "s", code=1).err
    runtime = site.start()
    until(lambda: "s.db is damaged" in runtime.log())
    assert site.route()["done"] == 0


def publish_to_a_segment(site, events):
    """From a file, since a pause in a pipe would end the append, and small ones stay in the database."""
    (site.folder / "events").write_text("".join(json.dumps(event) + "\n" for event in events))
    site.call("publish", "s", "events")


@pytest.mark.data_folder
@pytest.mark.parametrize("harm", ["change", "cut", "delete"])
def test_a_damaged_segment_is_named_and_can_be_skipped(site, harm):
    site.route_of("exec: [WORKER, exec]", "{id: /n, retention: {keep: 0s}}")
    publish_to_a_segment(site, numbered(3, padding="x" * 50_000))
    segment = site.data / "streams/s.events/1"
    if harm == "delete":
        segment.unlink()
    else:
        whole = segment.read_bytes()
        segment.write_bytes(whole[:9000] + (b"y" + whole[9001:] if harm == "change" else b""))
    assert "s.events/1" in site.call("read", "s", code=1).err
    runtime = site.start()
    until(lambda: "s.events/1" in runtime.log())
    site.publish([{"n": "later", "padding": "x" * 150_000}])
    site.call("seek", "r", 4)
    site.reaches(done=1, backlog=0)
    assert site.names() == ["later"]
    until(lambda: site.disk_use("streams/s.events/*") == 0)
    assert "duplicate" not in site.publish(numbered(3)).out


def damage_the_middle(site, meanwhile=lambda: None):
    """Of three publishes of 1,000 events, the second spans several chunks, which are all lost."""
    ends = []
    for _ in range(3):
        publish_to_a_segment(site, numbered(1000, padding="x" * 900))
        ends.append(site.disk_use("streams/s.events/1"))
    meanwhile()
    with open(site.data / "streams/s.events/1", "r+b") as segment:
        segment.seek(ends[0])
        segment.write(bytes(ends[1] - ends[0]))
    return "offsets 1001 to 2000"


@pytest.mark.data_folder
def test_a_route_works_up_to_damaged_events_and_every_view_names_them(site):
    named = damage_the_middle(site.route_of("exec: [wc, -l], batch: 100"))
    read = site.call("read", "s", code=1)
    assert len(read.out.splitlines()) == 1000 and named in read.err
    assert named in site.drain(code=1).err.partition("stopping:")[2]
    assert site.route()["done"] == 1000
    site.start()
    until(lambda: named in site.call("actor-stats", "--check", code=None).out)
    assert named in site.call("actor-stats", "--why", "r").out
    assert named in site.route()["waits_for_store"]
    site.call("seek", "r", 2001)
    site.reaches(done=2000, skipped=1000, backlog=0, waits_for_store=None)
    site.call("actor-stats", "--check")


@pytest.mark.data_folder
@pytest.mark.parametrize("running", [False, True])
def test_damaged_events_that_a_route_had_in_hand_can_be_skipped(site, running):
    def take_in_hand():
        runtime = site.start()
        until(lambda: site.route()["in_flight"] > 1000)
        runtime.stop(signal.SIGKILL)

    site.route_of("exec: [sh, -c, 'test -e go || exec sleep 1000'], batch: 500")
    named = damage_the_middle(site, take_in_hand)
    assert named in site.drain(code=1).err.partition("stopping:")[2]
    site.touch("go")
    if running:
        site.start()
    site.call("seek", "r", 2001)
    if not running:
        site.drain()
    site.reaches(done=1000, skipped=2000, backlog=0)


@pytest.mark.data_folder
def test_a_consumer_gets_what_comes_before_damaged_events(site):
    named = damage_the_middle(site.route_of("pull: true, batch: 600"))
    for size in (600, 400):
        delivery = json.loads(site.call("next", "r").out.splitlines()[0])
        assert len(delivery["events"]) == size
        site.call("ack", "r", delivery["delivery"])
    assert named in site.call("next", "r", code=1).err


@pytest.mark.data_folder
def test_a_backup_of_damaged_data_is_kept_but_fails(site):
    named = damage_the_middle(site.route_of("exec: ['true']"))
    assert named in site.call("backup", "copy", code=1).err
    site.write("data: copy\nstreams: {s: {}}")
    assert len(site.call("read", "s", "--from", 2001).out.splitlines()) == 1000
