"""Finding out why, curing it, reloading and backing up."""
import contextlib
import json
import os
import pty
import re
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess

import pytest

from harness import BIN, json_lines, numbered, outcomes, until


def why(site, kind):
    def look():
        found = json.loads(site.call("actor-stats", "--why", "r", "--json").out)
        return next((hindrance for hindrance in found if hindrance["kind"] == kind), None)

    return until(look)


def obey(command):
    subprocess.run([BIN / "spillway", *shlex.split(command)[1:]], check=True)


def check(site):
    result = site.call("actor-stats", "--check", code=None)
    assert (result.returncode == 0) == (result.out == "ok\n")
    return result.out


def test_why_names_a_hung_event_and_its_command_clears_it(site):
    site.route_of("exec: [WORKER, exec]", stream="{key: /k}")
    site.publish([{"n": 0, "k": "a\x1b[31m", "do": "hang"}, {"n": 1, "k": "a\x1b[31m"},
                  {"n": 2, "k": "b", "do": "wait"}])
    assert why(site, "stopped")
    site.start()
    until(lambda: site.call("actor-stats", "--why", "r").out.count("Held by") == 2)
    told = site.call("actor-stats", "--why", "r").out
    assert "event s:1 (key 'a\\x1b[31m')" in told and "times out in 9m" in told
    obey(next(line for line in told.splitlines() if line.endswith("r s:1")).partition("Now:")[2])
    site.reaches(done=1, dead=1, in_flight=1, interrupted=0)
    assert site.dead()[0]["error"] == "demoted by a command"


@pytest.mark.parametrize("order", ["none", "key", "strict"])
def test_why_names_a_retry_and_both_commands_work(site, order):
    site.route_of(f"exec: [WORKER, exec], order: {order}, retry: {{backoff: 1h, max_age: 1d}}")
    site.publish([{"n": "bad", "do": "fail"}, {"n": "behind"}], "--key", "k")
    site.start()
    found = why(site, "retry")
    assert "s:1 (key 'k') has used 1 of 5" in found["what"] and "no luck" in found["last_error"]
    hurry, demote = found["command"].split(", or to give up on it: ")
    obey(hurry)
    site.reaches(failures=2)
    obey(demote)
    site.reaches(done=1, dead=1, backlog=0)
    assert outcomes(site.dead()[0]) == ["failed", "failed", "rejected"] and why(site, "idle")
    site.call("demote", "r", "s:2", code=1)


@pytest.mark.data_folder
def test_a_retry_from_before_its_stream_was_replaced_can_be_demoted(site):
    site.route_of("exec: [WORKER, exec], retry: {backoff: 1h, max_age: 1d}")
    site.publish([{}, {}, {"do": "fail"}])
    runtime = site.start()
    site.reaches(done=2, retrying=1)
    runtime.stop()
    shutil.rmtree(site.data / "streams")
    site.publish([{}])
    site.start()
    site.reaches(done=3)
    site.call("demote", "r", "s:3")
    site.reaches(dead=1, backlog=0)


@pytest.mark.data_folder
def test_dead_letters_from_a_clock_that_was_ahead_can_be_dropped(site):
    site.route_of("serve: [sed, -u, 's/,.*/,\"status\":\"rejected\"}/'], prefetch: 256")
    site.publish(numbered(10_000))
    site.drain(code=3)
    assert "no dead letters" not in site.call("dead list", "--all").out
    with contextlib.closing(sqlite3.connect(site.data / "state.db", isolation_level=None)) as database:
        database.execute("UPDATE dead SET died = died + 3600000000")
    site.call("dead drop", "r", "--all")
    site.reaches(dead=0, dropped=10_000)


def test_why_and_check_see_an_outage(site):
    site.route_of("serve: [WORKER, serve], retry: {backoff: 1h}").publish(numbered(30))
    site.touch("down")
    site.start()
    site.reaches(retrying=30)
    assert why(site, "outage")["last_error"] == "503 from upstream" and "outage" in check(site)
    (site.folder / "down").unlink()
    site.call("hurry", "r")
    site.reaches(done=30)
    assert check(site) == "ok\n"


def test_why_and_check_see_a_crash_loop_and_a_reload_ends_its_backoff(site):
    site.route_of("exec: [./late]", more="restart: {backoff: 1h, max_backoff: 1h}").publish([{}])
    site.start()
    until(lambda: check(site).count("crash-looping") == 4)
    assert "./late" in why(site, "crashing")["last_error"]
    site.script("late", "true")
    site.call("reload")
    site.reaches(done=1, state="idle")


@pytest.mark.data_folder
def test_why_names_a_limit_a_lock_a_pause_and_a_consumer(site):
    site.route_of("exec: ['true'], limit: api, max_lag: 200ms", more="limits: {api: {count: 1, per: 1h}}")
    site.publish(numbered(3))
    site.start()
    assert "limit api (1 per 1h)" in why(site, "limit")["what"]
    until(lambda: "max_lag" in check(site))
    site.call("pause", "r")
    obey(why(site, "paused")["command"])
    with site.locked("state.db"):
        site.publish([{}])
        assert "state.db is locked" in why(site, "store")["last_error"]
    site.processes[0].stop()
    site.route_of("pull: true")
    assert why(site, "no_consumer")
    site.call("next", "r")
    obey(why(site, "delivery")["command"])


def test_check_never_hangs_on_a_frozen_runtime(site):
    assert "not running" in check(site.route_of("exec: ['true']"))
    runtime = site.start()
    assert check(site) == "ok\n"
    runtime.send_signal(signal.SIGSTOP)
    assert "does not answer" in check(site)
    runtime.send_signal(signal.SIGCONT)
    assert check(site) == "ok\n"


def on_a_terminal(site, command, wanted, **environment):
    ours, theirs = pty.openpty()
    process = site.spawn(command, stdout=theirs, stderr=theirs, env={**os.environ, **environment})
    os.close(theirs)
    seen = b""
    while not wanted(seen):
        seen += os.read(ours, 65536)
    process.stop()
    os.close(ours)
    return seen


def test_watch_redraws_and_heeds_no_color(site):
    site.route_of("exec: ['true']")
    watch = site.command("actor-stats", "--watch", "--interval", "20ms")
    for no_color in ("", "1"):
        seen = on_a_terminal(site, watch, lambda seen: seen.count(b"\x1b[H") > 2, NO_COLOR=no_color)
        assert (b"\x1b[33mstopped" in seen) == (not no_color)


def test_until_idle_shows_an_estimate_on_a_terminal(site):
    site.route_of("exec: [sleep, '0.1']").publish(numbered(200))
    seen = on_a_terminal(site, site.command("run", "--until-idle"), lambda seen: b"about" in seen)
    assert b"settled" in seen


ROUTES = """\
    streams: {s: {}}
    routes:
      same: {from: s, serve: [WORKER, serve], concurrency: 1}
      r: {from: s, concurrency: 1, exec: [sh, -c, 'touch started; until [ -e go ]; do sleep 0.01; done;
          echo %s >> versions']}
    """


def test_reload_finishes_attempts_spares_other_routes_and_the_last_wins(site):
    runtime = site.write(ROUTES % "first").start()
    site.publish(numbered(2))
    site.reaches("same", done=2)
    until((site.folder / "started").exists)
    for version in ("second", "third"):
        site.write(ROUTES % version).call("reload")
    site.write(ROUTES % "last" + "  new: {from: s, exec: ['true']}")
    runtime.send_signal(signal.SIGHUP)
    site.reaches("new", done=2)
    site.touch("go")
    site.publish(numbered(1))
    site.reaches(done=3, interrupted=0)
    site.reaches("same", done=3)
    assert site.text("versions").split() == ["first", "last", "last"]
    assert len({start["pid"] for start in site.trace()}) == 1 and "unkillable" not in runtime.log()
    assert runtime.stop() == 0


def test_a_bad_reload_keeps_the_old_topology(site):
    runtime = site.route_of("exec: ['true']").start()
    good = site.file.read_text()
    site.write(good + "\nnonsense: 1").call("reload", code=2)
    runtime.send_signal(signal.SIGHUP)
    until(lambda: "unknown key 'nonsense'" in runtime.log())
    assert "only at a restart" in site.write(good + "\nnode: other").call("reload", code=2).err
    assert "handler" in site.route_of("handler: h").call("reload", code=2).err
    site.write(good).publish([{}])
    site.reaches(done=1)


def test_reload_renames_removes_and_changes_limits(site):
    limited = "streams: {s: {}}\nlimits: {l: {count: %d, per: 1h}}\nroutes: {%s, from: s, limit: l}}"
    site.write(limited % (1, "r: {exec: [WORKER, exec]")).publish(numbered(3))
    site.start()
    site.reaches(done=1)
    site.write(limited % (10**6, "new: {exec: [WORKER, exec], renamed_from: r")).call("reload")
    site.reaches("new", done=3)
    site.write("streams: {t: {}}").call("reload")
    until(lambda: not [a for a in site.stats()["actors"] if "route:" in a["path"] or ":s" in a["path"]])
    assert sorted(site.names()) == [0, 1, 2]


@pytest.mark.data_folder
def test_a_backup_of_a_busy_chain_restores_to_each_output_once(site):
    site.write("""\
        streams: {s: {retention: {keep: 0s}}, middle: {retention: {keep: 0s}}, results: {}}
        routes:
          r: {from: s, serve: [WORKER, serve], to: middle}
          second: {from: middle, serve: [WORKER, serve], to: results}
        """).publish([{"seconds": 0.002, "emit": [{"emit": [n]}]} for n in range(3000)])
    runtime = site.start()
    for number in range(3):
        until(lambda: site.route()["done"] > 500 * (number + 1))
        site.call("backup", f"backups/{number}")
    site.call("backup", "backups/0", code=2)
    runtime.stop()
    for number in range(3):
        shutil.rmtree(site.data)
        shutil.copytree(site.folder / f"backups/{number}", site.data)
        site.drain()
        assert sorted(map(int, site.read("results"))) == list(range(3000))


def test_systemd_hears_of_readiness_life_and_the_stop(site, tmp_path):
    site.route_of("exec: env > env").publish([{}])
    name = f"spillway-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + name)
        manager.settimeout(20)
        runtime = site.start(env={**os.environ, "NOTIFY_SOCKET": "@" + name, "WATCHDOG_USEC": "300000"})
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        site.reaches(done=1)
        runtime.terminate()
        until(lambda: manager.recv(99) == b"STOPPING=1")
    assert "NOTIFY_SOCKET" not in site.text("env")


def test_completion_knows_commands_and_options():
    script = subprocess.check_output([BIN / "spillway", "completion", "bash"], text=True)

    def complete(*words):
        ask = f"COMP_WORDS=(spillway {shlex.join(words)}); COMP_CWORD={len(words)}; _spillway"
        return subprocess.check_output(["bash", "-c", f'{script}\n{ask}; echo "${{COMPREPLY[@]}}"']).split()

    assert complete("pu") == [b"publish"] and complete("dead", "r") == [b"retry"]
    assert complete("run", "t.yaml", "--u") == [b"--until-idle"] and complete("run", "") == []


def test_a_json_log_has_one_object_a_line_whatever_children_print(site):
    site.script("child", r"""printf 'a "quote" \033[31m \377\n' >&2; exit 1""")
    site.route_of("exec: [./child], retry: {max_attempts: 1}").publish([{}])
    lines = json_lines(site.call("run", "--until-idle", "--log-format", "json", code=3).err)
    assert any(line.get("kind") == "dead_letter" and line["route"] == "r" for line in lines)
    assert any('a "quote"' in line["message"] for line in lines if line.get("kind") != "dead_letter")


def test_progress_is_shown_on_a_terminal_alone(site):
    site.route_of("exec: [WORKER, exec], concurrency: 1").publish(numbered(4, seconds=0.4))
    ours, theirs = pty.openpty()
    assert site.background("run", "--until-idle", stderr=theirs).wait(30) == 0
    assert re.search(rb"\r\033\[K\d settled, \d left", os.read(ours, 65536))
    for end in (ours, theirs):
        os.close(end)
    site.publish(numbered(4, seconds=0.4))
    assert "\r" not in site.drain().err


def test_a_mistyped_command_gets_a_hint(site):
    assert "did you mean 'publish'" in site.call("publsh", code=2).err
    assert "actor-stats" in site.call("stats", code=2).err
