"""Publishing, reading, locks, formats and dead letters."""
import hashlib
import json
import resource
import sqlite3
import subprocess
import time

import pytest

from harness import numbered, outcomes, until


def test_bad_lines_are_named_and_kept_and_the_rest_go_in(site):
    site.route_of("exec: ['true']", stream="{max_event_size: 100B}")
    result = site.call("publish", "s", code=3, stdin=b'1\n{oops\n\n"\xff"\n"' + b"x" * 200 + b'"\n2')
    assert [f"stdin:{n}:" in result.err for n in range(1, 7)] == [0, 1, 0, 1, 1, 0]
    assert site.read() == ["1", "2"]
    letters = site.dead()
    assert {(d["route"], d["reason"]) for d in letters} == {(None, "unreadable")}
    assert letters[0]["data"] == "{oops" and letters[1]["data_base64"] == "Iv8i"
    assert site.stats()["streams"]["s"]["unreadable"] == 3
    site.call("dead retry", letters[0]["event"], code=2)
    site.call("dead drop", letters[0]["event"])
    assert len(site.dead()) == 2


@pytest.mark.parametrize("saved", [b'\xef\xbb\xbf"a"\n"\xc3\xa9"\n', b'"a"\r\n"\xc3\xa9"\r\n',
                                   b'\n"a"\n \n\r\n"\xc3\xa9"'])
def test_files_as_people_save_them(site, saved):
    site.route_of("exec: ['true']").call("publish", "s", stdin=saved)
    assert site.read() == ['"a"', '"é"']


@pytest.mark.parametrize("saved,cause", [
    ('{"a":1}\n{"a":2}\n'.encode("utf-16"), "UTF-16"),
    ('{"a":1}\n{"a":2}\n'.encode("utf-16-be"), "UTF-16"),
    (b"1\r2\r", "CR alone"),
    (json.dumps([{"a": 1}, 2], indent=2).encode(), "JSON array"),
    (json.dumps({"a": [1]}, indent=2).encode(), "pretty-printed")])
def test_a_file_of_the_wrong_form_gets_one_message(site, saved, cause):
    result = site.route_of("exec: ['true']").call("publish", "s", stdin=saved, code=1)
    assert cause in result.err and len(result.err.splitlines()) == 1
    assert site.read() == [] and site.dead() == []


def test_numbers_reach_workers_digit_for_digit(site):
    site.route_of("exec: [sh, -c, 'echo $1 $2 $SPILLWAY_KEY > got; cat >> got', --, '{{/a}}', "
                  "'{{/b}}'], stdin: true", stream="{key: /a}")
    event = '{"a": 123456789012345678901234567890, "b": 1.10e400}'
    site.publish([event])
    site.drain()
    big = "123456789012345678901234567890"
    assert site.text("got") == f"{big} 1.10e400 {big}\n{event}\n"


def test_a_slow_producer_is_published_as_it_goes(site):
    site.route_of("exec: ['true']")
    reader = site.background("read", "s", "--follow")
    publisher = site.background("publish", "s", stdin=subprocess.PIPE)
    publisher.stdin.write(b"1\n2")
    publisher.stdin.flush()
    until(lambda: reader.lines() == [1])
    assert publisher.stop() == 1 and "lines 1 to 1 were published" in publisher.log()
    assert reader.stop() == 0


def test_ids_delays_and_bytes(site):
    site.write("""\
        streams: {s: {id: /n}, raw: {format: bytes}}
        routes:
          r: {from: s, exec: [WORKER, exec], order: strict}
          raw: {from: raw, exec: cat > raw.bin}
        """)
    published = time.monotonic()
    site.publish([{"n": "delayed"}], "--delay", "1s")
    assert "2 duplicates" in site.publish(numbered(2) + numbered(1) + [{"n": "delayed"}]).out
    site.publish(numbered(2), "--id", "both", code=2)
    site.call("publish", "raw", "--whole", stdin=bytes(range(256)))
    site.drain()
    assert [(s["n"], s["event"]) for s in site.trace()] == [(0, "s:1"), (1, "s:2"), ("delayed", "s:3")]
    assert site.trace()[-1]["time"] - published >= 1
    assert (site.folder / "raw.bin").read_bytes() == bytes(range(256))


@pytest.mark.data_folder
def test_a_second_runtime_is_refused_and_names_the_first(site):
    first = site.route_of("exec: ['true']").start("--node", "first-node")
    error = site.call("run", code=1).err
    assert f"pid {first.pid}" in error and "first-node" in error
    assert site.data.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("database", ["state.db", "streams/s.db"])
@pytest.mark.data_folder
def test_newer_data_is_refused_untouched(site, database):
    site.route_of("exec: ['true']").publish([{}])
    site.drain()
    connection = sqlite3.connect(site.data / database)
    connection.execute("PRAGMA user_version = 999")
    connection.close()

    def digests():
        return {p: hashlib.sha256(p.read_bytes()).digest() for p in site.data.rglob("*") if p.is_file()}

    before = digests()
    for command in ("run", "actor-stats", "dead list"):
        assert "format version 999" in site.call(command, code=1).err
    assert digests() == before


def test_looking_creates_nothing(site):
    site.route_of("exec: ['true']")
    for command in (["check"], ["actor-stats"], ["dead list"], ["read", "s"]):
        site.call(*command)
    assert not site.data.exists()


@pytest.mark.parametrize("route_is_new", [False, True])
@pytest.mark.data_folder
def test_a_held_lock_stops_neither_a_lifetime_nor_a_signal(site, route_is_new):
    site.route_of("exec: ['true']").drain()
    site.route_of("exec: ['true']", more="  new: {from: s, exec: ['true']}" * route_is_new)
    site.publish([{}])
    with site.locked("state.db"):
        timed = site.background("run", "--max-lifetime", "2s")
        assert timed.wait(8) == 4
        signalled = site.background("run")
        until(lambda: "locked" in signalled.log())
        signalled.terminate()
        assert signalled.wait(5) == 0
    assert "state.db is locked" in timed.log() and "--max-lifetime" in timed.log()
    assert "SIGTERM" in signalled.log()


@pytest.mark.data_folder
def test_a_lock_that_keeps_out_readers_too(site):
    site.route_of("exec: ['true']").drain()
    connection = sqlite3.connect(site.data / "state.db", isolation_level=None)
    connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    assert "state.db is locked" in site.call("run", "--max-lifetime", "1s", code=4).err
    connection.close()


@pytest.mark.data_folder
def test_a_route_waits_out_a_lock_and_loses_nothing(site):
    runtime = site.route_of("exec: [WORKER, exec]").start()
    site.publish(numbered(8, do="wait"))
    until(lambda: len(site.names()) == 4)
    with site.locked("state.db"):
        site.touch("go")
        until(lambda: "store_locked" in runtime.log())
        site.publish([{"n": 8}])
    site.reaches(done=9)
    assert sorted(site.names()) == list(range(9))


@pytest.mark.data_folder
def test_a_locked_stream_stops_no_route(site):
    site.route_of("exec: [WORKER, exec]").publish(numbered(3))
    with site.locked("streams/s.db"):
        site.drain()
    assert site.route()["done"] == 3


@pytest.mark.data_folder
@pytest.mark.parametrize("flags", [[], ["--delay", "1ms"]], ids=["into_segments", "through_the_log"])
def test_publishers_that_never_pause_lose_nothing_and_keep_the_log_short(site, flags):
    runtime = site.route_of("exec: [wc, -l], batch: 10000, to: t", "{format: text}\n  t: {}").start()
    names = "abc"
    for name in names:
        (site.folder / name).write_text("".join(f"{name}{n:0199}\n" for n in range(200_000)))
    publishers = [site.background("publish", "s", name, *flags) for name in names]
    log, longest = site.data / "streams/s.db-wal", 0
    while any(publisher.poll() is None for publisher in publishers):
        longest = max(longest, log.stat().st_size if log.exists() else 0)
    site.reaches(done=600_000)
    assert runtime.stop() == 0
    lines = site.read()
    assert all([line for line in lines if line[0] == name] == site.text(name).split() for name in names)
    assert 0 < longest < 80e6


@pytest.mark.parametrize("name", ["copy", "copy/"])
@pytest.mark.parametrize("exists", [False, True])
def test_a_backup_goes_into_a_folder_that_is_new_or_empty(site, name, exists):
    site.write("streams: {s: {}}").publish([{}])
    if exists:
        (site.folder / "copy").mkdir()
    site.call("backup", name)
    assert (site.folder / "copy/streams/s.db").exists()
    assert "copy exists, and is not empty" in site.call("backup", name, code=2).err


@pytest.mark.data_folder
def test_released_events_give_back_the_space_that_they_waited_in(site):
    site.write("streams: {s: {format: text}}").publish(["x" * 999] * 30_000, "--delay", "1ms")
    until(lambda: len(site.read()) == 30_000)
    assert site.disk_use("streams/s.db*") < 3e6


@pytest.mark.data_folder
def test_the_check_names_any_actor_that_the_store_holds_up(site):
    site.write("streams: {s: {follow: lines}}").publish([{}])
    runtime = site.start()
    with site.locked("streams/s.db"):
        (site.folder / "lines").write_text("{}\n")
        until(lambda: "follower waits for the store" in site.call("actor-stats", "--check", code=None).out)
        assert "store_recovered" not in runtime.log()
    until(lambda: site.call("actor-stats", "--check", code=None).returncode == 0)


@pytest.mark.data_folder
def test_a_backup_is_whole_while_segments_come_and_go(site):
    site.write("streams: {s: {format: text, retention: {max_size: 20MiB}}}")
    (site.folder / "lines").write_text("".join(f"{n:0999}\n" for n in range(1, 300_001)))
    publisher = site.background("publish", "s", "lines")
    until(lambda: site.stats()["streams"]["s"]["first"] > 1)
    for number in range(3):
        site.call("backup", f"copy{number}")
    until(lambda: publisher.poll() == 0)
    assert site.disk_use("streams/s.events/*") < 32e6
    for number in range(3):
        site.write(f"data: copy{number}\nstreams: {{s: {{format: text}}}}")
        kept = site.stats()["streams"]["s"]
        assert list(map(int, site.read())) == list(range(kept["first"], kept["last"] + 1))


@pytest.mark.data_folder
def test_commands_allow_themselves_descriptors_for_many_streams(site):
    site.write(json.dumps({"streams": {f"s{n}": {} for n in range(40)}}))
    for n in range(40):
        site.publish([{}], stream=f"s{n}")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, limits[1]))
    try:
        assert {stream["last"] for stream in site.stats()["streams"].values()} == {1}
        site.call("backup", "copy")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("running", [False, True])
def test_a_retry_has_a_fresh_budget_keeps_history_and_concerns_one_route(site, running):
    keys = "exec: [WORKER, exec], retry: {max_attempts: 2, backoff: 1ms}"
    site.route_of(keys, more=f"  other: {{from: s, {keys}}}")
    site.publish([{"n": "bad", "do": "fail"}, {"n": "worse", "do": "fail"}])
    site.drain(code=3)
    if running:
        site.start()
    assert "several routes" in site.call("dead retry", "s:1", code=2).err
    assert "s:9" in site.call("dead retry", "r", "s:9", code=1).err
    site.call("dead retry", "r", code=2)
    site.call("dead retry", "r", "s:1")
    if not running:
        site.drain(code=3)
    site.reaches(backlog=0, dead=2)
    assert [outcomes(d) for d in site.dead("r")] == [["failed"] * 4, ["failed"] * 2]
    assert [len(d["attempts"]) for d in site.dead("other")] == [2, 2]
    assert "no luck with bad" in site.call("dead show", "r", "s:1").out
    site.call("dead drop", "r", "--all")
    assert {"dead": 0, "dropped": 2}.items() <= site.route().items()
    assert site.route("other")["dead"] == 2


def test_dead_letters_are_filtered_and_grouped(site):
    site.route_of("exec: [WORKER, exec], retry: {max_attempts: 1}, exit_codes: {rejected: [65]}",
                  stream="{key: /k}")
    site.publish([{"n": n, "k": "a", "do": "fail"} for n in range(3)]
                 + [{"n": "x", "k": "b", "do": "rejected"}, {"n": "later", "k": "a"}])
    site.drain(code=3)
    assert [d["event"] for d in site.dead("--reason", "rejected")] == ["s:4"]
    assert [d["event"] for d in site.dead("--key", "a", "--error", "with 1")] == ["s:2"]
    assert len(site.dead("--since", "1h")) == 4 and site.dead("--until", "1h") == []
    groups = [json.loads(line) for line in site.call("dead summary", "--json").out.splitlines()]
    assert [(g["count"], g["error"]) for g in groups] == [
        (3, "exited with code 1: no luck with *"), (1, "exited with code 65")]
    assert site.call("dead retry", "r", "--key", "b").err == ""
    assert "s:5 after s:1" in site.call("dead retry", "r", "--key", "a").err
    assert site.route()["backlog"] == 4
