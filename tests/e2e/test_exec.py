"""Children that hang, die, flood and vanish."""
import os
import shutil
import signal
import subprocess

import pytest

from harness import (BIN, descendants_of, is_alive, numbered, opened_by, outcomes, peak_megabytes,
                     state_of, until)


def test_events_reach_children_once_and_stay_settled(site):
    site.route_of("exec: [WORKER, exec]")
    site.publish(numbered(20))
    site.drain()
    site.drain()
    assert sorted(site.names()) == list(range(20))
    assert {"done": 20, "backlog": 0, "state": "stopped"}.items() <= site.route().items()


def test_publish_wakes_a_running_runtime(site):
    site.route_of("exec: [WORKER, exec]").start()
    site.publish([{"n": "late"}], "--key", "k")
    [ended] = until(lambda: site.trace("end"))
    assert (ended["event"], ended["key"], ended["attempt"], ended["route"]) == ("s:1", "k", 1, "r")


def test_trickling_child_ends_at_the_wall_cap_and_age_demotes_it(site):
    site.route_of("exec: [WORKER, exec], order: strict, timeout: 400ms, idle_timeout: 300ms, "
                  "kill_grace: 100ms, retry: {max_attempts: 50, max_age: 1s, backoff: 10ms}")
    site.publish([{"n": "stuck", "do": "trickle"}, {"n": "behind"}])
    site.drain(code=3)
    [letter] = site.dead()
    assert letter["reason"] == "age" and len(letter["attempts"]) < 5
    assert set(outcomes(letter)) == {"timeout"}
    assert all(a["signal"] == 9 and a["duration_ms"] >= 500 for a in letter["attempts"])
    assert site.names()[-1] == "behind" and site.names("end") == ["behind"]
    grandchildren = site.text("grandchildren").split()
    assert grandchildren and not any(map(is_alive, grandchildren))


def test_a_timeout_fails_whatever_the_child_exits_with(site):
    site.script("polite", "trap 'exit 0' TERM; sleep 600 & wait")
    site.route_of("exec: [./polite], timeout: 200ms, retry: {max_attempts: 1}")
    site.publish([{}])
    site.drain(code=3)
    assert outcomes(site.dead()[0]) == ["timeout"]


def test_silence_is_an_idle_timeout_and_output_is_not(site):
    site.route_of("exec: [WORKER, exec], idle_timeout: 700ms, retry: {max_attempts: 1}")
    site.publish([{"n": "silent", "do": "hang"}, {"n": "chatty", "heartbeats": 12}])
    site.drain(code=3)
    assert [outcomes(letter) for letter in site.dead()] == [["idle_timeout"]]
    assert site.names("end") == ["chatty"]


def test_timed_out_retries_leave_half_the_workers_free(site):
    site.route_of("exec: [WORKER, exec], timeout: 600ms, retry: {max_attempts: 2, backoff: 1ms}")
    site.publish(numbered(4, do="hang"))
    site.drain(code=3)
    retries = sorted(start["time"] for start in site.trace() if start["attempt"] == 2)
    assert retries[2] - retries[0] > 0.3


def test_budget_survives_a_restart(site):
    site.route_of("exec: [WORKER, exec], retry: {max_attempts: 3, backoff: 700ms, factor: 1}")
    site.publish([{"n": "bad", "do": "fail"}, {"n": "flaky", "do": "fail", "times": 2}])
    runtime = site.start()
    until(lambda: site.route()["failures"] >= 2)
    assert runtime.stop() == 0
    site.drain(code=3)
    [letter] = site.dead()
    assert (letter["reason"], outcomes(letter)) == ("attempts", ["failed"] * 3)
    assert "no luck with bad" in letter["attempts"][0]["error"]
    assert [s["attempt"] for s in site.trace() if s["n"] == "bad"] == [1, 2, 3]
    assert {"retrying": 0, "done": 1}.items() <= site.route().items()


def test_a_killed_runtime_leaves_no_children_and_their_events_run_first(site):
    site.route_of("exec: [WORKER, exec], concurrency: 2")
    site.publish([{"n": n, "do": "trickle", "times": 1} for n in "ab"] + numbered(6, seconds=0.2))
    runtime = site.start()
    until(lambda: len(site.text("grandchildren").split()) == 2)
    tree = descendants_of(runtime.pid)
    runtime.stop(signal.SIGKILL)
    until(lambda: not any(map(is_alive, tree)))
    site.drain()
    assert set(site.names()[2:4]) == {"a", "b"}
    assert {"done": 8, "orphaned": 2, "failures": 0}.items() <= site.route().items()


@pytest.mark.parametrize("victim", [0, 1], ids=["guardian", "warden"])
def test_a_killed_keeper_takes_its_tree_with_it(site, victim):
    site.route_of("exec: [WORKER, exec], concurrency: 1")
    site.publish([{"n": "a", "do": "trickle", "times": 1}])
    runtime = site.start()
    until(lambda: site.text("grandchildren"))
    tree = descendants_of(runtime.pid)
    os.kill(tree[victim], signal.SIGKILL)
    site.reaches(done=1, orphaned=1)
    assert not any(map(is_alive, tree))


def test_an_event_that_kills_its_child_is_demoted_alone(site):
    site.route_of("exec: [WORKER, exec]")
    site.publish(numbered(5) + [{"n": "killer", "do": "die"}] + numbered(5))
    site.drain(code=3)
    [letter] = site.dead()
    assert (letter["reason"], outcomes(letter)) == ("orphans", ["orphaned"] * 3)
    assert {s["attempt"] for s in site.trace()} == {1} and site.route()["done"] == 10


def test_an_event_that_kills_the_runtime_is_demoted_alone(site):
    site.script("work", """\
        if [ "$1" = killer ]; then kill -9 "$(cat runtime.pid)"; fi
        sleep 0.3""")
    site.route_of("exec: [./work, '{{}}']", stream="{format: text}",
                  more="  other: {from: s, exec: [sleep, '0.3']}")
    site.publish(["a", "killer", "b", "c", "d"])
    for _ in range(20):
        run = ["sh", "-c", 'echo $$ > runtime.pid; exec "$@"', "sh"]
        if site.spawn(run + site.command("run", "--until-idle")).wait(30) >= 0:
            break
    assert [(d["route"], d["data"], d["reason"]) for d in site.dead()] == [("r", "killer", "orphans")]
    assert (site.route()["done"], site.route("other")["done"]) == (4, 5)


def test_graceful_stops_cost_an_event_nothing(site):
    site.route_of("exec: [WORKER, exec], retry: {max_attempts: 1, max_orphans: 1}",
                  more="shutdown_grace: 50ms")
    site.publish([{"n": "long", "do": "wait"}])
    for stops in range(5):
        runtime = site.start()
        until(lambda: len(site.names()) > stops)
        assert runtime.stop() == 0
    site.touch("go")
    site.drain()
    assert {"done": 1, "dead": 0, "interrupted": 5, "failures": 0}.items() <= site.route().items()


def test_a_stop_commits_what_ends_in_its_grace_and_starts_nothing(site):
    site.route_of("exec: [WORKER, exec], concurrency: 1")
    site.publish(numbered(2, do="wait"))
    runtime = site.start()
    until(site.names)
    runtime.terminate()
    until(lambda: "stopping" in runtime.log())
    site.touch("go")
    assert runtime.wait(10) == 0
    assert site.names() == [0] and {"done": 1, "backlog": 1}.items() <= site.route().items()


def test_a_second_signal_ends_the_grace(site):
    site.route_of("exec: [WORKER, exec]", more="shutdown_grace: 1h")
    site.publish([{"do": "hang"}])
    runtime = site.start()
    until(site.names)
    runtime.terminate()
    until(lambda: "stopping" in runtime.log())
    assert runtime.stop(signal.SIGINT) == 0
    assert site.route()["interrupted"] == 1


def test_a_missing_executable_costs_nothing(site):
    site.route_of("exec: [./late], retry: {max_attempts: 1, max_orphans: 1}")
    site.publish(numbered(3))
    site.start()
    until(lambda: len(site.notices("restart")) > 8 and site.route()["state"] == "restarting")
    assert "./late: No such file" in site.notices("restart")[0]
    site.script("late", "true")
    site.reaches(done=3, dead=0, failures=0)


def test_a_keeper_that_cannot_come_up_costs_nothing(site):
    shutil.copy(BIN / "spillway", site.folder)
    site.script("spillway-keeper", "exit 1")
    site.route_of("exec: ['true'], retry: {max_orphans: 1}").publish(numbered(3))
    site.spawn(["./spillway", "run", site.file])
    until(lambda: len(site.notices("restart")) > 4)
    assert {"backlog": 3, "orphaned": 0}.items() <= site.route().items()


def test_until_idle_gives_up_on_a_worker_that_never_starts(site):
    site.route_of("exec: [./absent]")
    site.publish([{}])
    assert "./absent" in site.drain(code=1).err.splitlines()[-2]
    assert site.route()["backlog"] == 1


@pytest.mark.parametrize("script,code", [
    ("head -c 200000000 /dev/zero; head -c 200000000 /dev/zero >&2", 0),
    ("exec <&- >&- 2>&-; sleep 0.1; exit 0", 0),
    ("sleep 600 & exit 0", 0),
    ("head -c 1 >/dev/null; exit 9", 9),
], ids=["floods", "closes", "leaves a holder", "reads a little"])
def test_the_exit_decides_whatever_happens_to_the_pipes(site, script, code):
    site.script("work", script)
    site.route_of("exec: [./work], retry: {max_attempts: 1}")
    site.publish([{"padding": "x" * 2**20}])
    runtime = site.start()
    site.reaches(backlog=0)
    assert [(a["exit_code"], a["signal"]) for d in site.dead() for a in d["attempts"]] == (
        [(code, None)] if code else [])
    assert peak_megabytes(runtime.pid) < 64


def test_a_log_that_nobody_reads_stops_nothing(site):
    site.route_of("exec: [seq, '100000']")
    site.publish(numbered(4))
    runtime = site.start(stderr=subprocess.PIPE)
    site.reaches(done=4)
    assert runtime.stop() == 0


def test_children_inherit_only_what_they_should(site):
    site.script("look", "exec grep -E 'SigBlk|SigIgn' /proc/self/status > signals")
    site.write("""\
        streams: {s: {}, fds: {format: text}}
        routes:
          signals: {from: s, exec: [./look]}
          fds: {from: s, exec: [ls, /proc/self/fd], to: fds}
          env: {from: s, exec: env > env, env: {A: no, B: 0123, C: 1.10, D: "${GIVEN}"}}
        """)
    os.environ["GIVEN"] = "given"
    site.publish([{}])
    with open(site.file) as extra:
        site.call("run", "--until-idle", pass_fds=[extra.fileno()],
                  env={**os.environ, "SPILLWAY_PINS": "outer"},
                  preexec_fn=lambda: [signal.signal(s, signal.SIG_IGN) for s in (1, 17)])
    assert site.read("fds") == ["0", "1", "2", "3"]  # The last is ls's own.
    assert [int(line.split()[1], 16) for line in site.text("signals").splitlines()] == [0, 0]
    assert {"A=no", "B=0123", "C=1.10", "D=given"} <= set(site.text("env").splitlines())
    assert "SPILLWAY_PINS" not in site.text("env")


def test_mixed_attempts_leave_no_zombie_and_no_descriptor(site):
    site.script("work", """\
        case $1 in
          fail) exit 1;; die) kill -9 $$;; hang) exec sleep 600;; litter) setsid sleep 600 & ;;
        esac""")
    site.route_of("exec: [./work, '{{}}'], timeout: 500ms, outage_after: off, "
                  "retry: {max_attempts: 1, max_orphans: 1}", stream="{format: text}")
    runtime = site.start()

    def descriptors_after(events):
        site.publish(events)
        site.reaches(backlog=0)
        assert "Z" not in map(state_of, descendants_of(runtime.pid))
        until(lambda: not descendants_of(runtime.pid))
        links = opened_by(runtime.pid)
        # The pool opens connections as it needs them.
        connections = [link for link in links if site.database and link.startswith("socket:")]
        assert len(connections) <= 6
        return len([link for link in links if "spillway.data" not in link]) - len(connections), len(links)

    before = descriptors_after(["ok", "hang"] * 4)
    after = descriptors_after((["ok", "fail", "die", "litter"] * 31 + ["hang"]) * 8)
    assert after[0] == before[0] and after[1] < 48
    assert site.route()["done"] + site.route()["dead"] == 1008


def test_exit_codes(site):
    site.route_of("exec: [sh, -c, 'mkdir \"$1\" 2>/dev/null && exit \"$1\"; exit 0', --, '{{}}'], "
                  "exit_codes: {done: [24], rejected: [65], throttled: [75]}, "
                  "retry: {max_attempts: 1, backoff: 10ms}", stream="{format: text}")
    site.publish(["24", "65", "75"])
    site.drain(code=3)
    assert [(d["data"], d["reason"]) for d in site.dead()] == [("65", "rejected")]
    assert {"done": 2, "throttled": 1}.items() <= site.route().items()


def test_event_text_stays_text(site):
    site.script("keep", 'printf "%s\\n" "$1" >> kept')
    site.route_of("exec: [./keep, '{{path:/p}}'], order: strict")
    harmless = ["$(touch pwned)", "a b;c", "`id`", "{{/p}}", "é/\x1b[31m"]
    refused = ["-rf", "../x", "/etc/passwd", "a/../../b", "", "nul\0"]
    site.publish([{"p": p} for p in harmless + refused] + [{"other": 1}])
    log = site.drain(code=3).err
    assert site.text("kept").splitlines() == harmless and not site.text("pwned")
    assert [d["reason"] for d in site.dead()] == ["rejected"] * 7
    assert "\x1b" not in log + site.call("dead list").out


def test_a_child_dies_even_if_the_runtime_and_its_whole_keeper_are_killed_at_once(site):
    runtime = site.route_of("exec: [WORKER, exec]").start()
    site.publish([{"do": "hang"}])
    child = until(site.trace)[0]["pid"]
    ours = [runtime.pid, *(pid for pid in descendants_of(runtime.pid) if pid != child)]
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for pid in ours:
            os.kill(pid, how)
    until(lambda: not is_alive(child))


def test_what_a_child_leaves_running_gets_a_moment_and_is_not_killed_without_a_word(site):
    site.script("work", "(sleep 0.02; touch finished) & sleep 600 &")
    site.route_of("exec: [./work]").publish([{}])
    assert "leftovers_killed" in site.drain().err and (site.folder / "finished").exists()
