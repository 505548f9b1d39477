"""Jobs: pins, pages, schedules and runs that are cut short."""
import json
import signal
import time

import pytest

from harness import is_alive, until


def job(site, keys, items=0, listing='ls items | head -n "$SPILLWAY_PAGE"'):
    """A clean-up of the folder `items`, whose worker fails on names with `bad` in them."""
    (site.folder / "items").mkdir()
    for n in range(items):
        site.touch(f"items/item-{n:05}")
    site.script("list", listing)
    site.script("delete", """\
        case $1 in *bad*) exit 1;; esac
        cat "$SPILLWAY_PINS/keep" >> pins-seen 2>/dev/null
        while [ -e hold ]; do touch held; sleep 0.01; done
        rm "items/$1" """)
    site.write(f"shutdown_grace: 10ms\njobs:\n  j: {{list: [./list], exec: [./delete, '{{{{}}}}'], "
               f"retry: {{max_attempts: 2, backoff: 5ms}}, {keys}}}")


def left(site):
    return sorted(path.name for path in (site.folder / "items").iterdir())


def state(site):
    return site.stats()["jobs"]["j"]


def run(site, code):
    return json.loads(site.call("job run", "j", "--json", code=code).out)


@pytest.mark.parametrize("running", [False, True])
def test_one_run_clears_a_hundred_pages_past_bad_items(site, running):
    job(site, "page: 8", items=500)
    for n in range(3):
        site.touch(f"items/bad-{n}")
    running and site.start()
    result = run(site, code=3)
    assert {"outcome": "done", "pages": 100, "done": 500, "dead": 3}.items() <= result.items()
    assert left(site) == ["bad-0", "bad-1", "bad-2"] and state(site)["last_run"] == result
    site.call("dead retry", "j", "--all", code=2)
    assert run(site, code=3)["dead"] == 3


@pytest.mark.data_folder
def test_a_run_waits_out_a_lock_without_listing_again_and_again(site):
    job(site, "page: 2", items=4, listing='echo >> listed; ls items | head -n "$SPILLWAY_PAGE"')
    site.touch("hold")
    site.start()
    waiting = site.background("job run", "j")
    until(lambda: (site.folder / "held").exists())
    with site.locked("streams/@j.db"):
        (site.folder / "hold").unlink()
        until(lambda: "feeder waits for the store" in site.call("actor-stats", "--check", code=None).out)
        assert site.text("listed") == "\n\n"
    assert waiting.wait(30) == 0 and left(site) == []


def test_pages_may_follow_the_last_item(site):
    job(site, "page: 10", items=25, listing="""\
        seq -f item-%05g 0 24 | awk -v after="$SPILLWAY_AFTER" '$0 > after' | head -n $SPILLWAY_PAGE""")
    assert site.call("job run", "j", "--dry-run").out.splitlines()[:-1] == left(site)
    assert len(left(site)) == 25 and not site.data.exists()
    assert {"pages": 3, "done": 25}.items() <= run(site, code=0).items()


@pytest.mark.parametrize("page", [4, 50])
def test_a_full_page_of_bad_items_stalls_the_run(site, page):
    job(site, f"page: {page}", items=5)
    for n in range(page):
        site.touch(f"items/bad-{n}")
    assert {"outcome": "stalled", "dead": page}.items() <= run(site, code=3).items()
    assert site.route("j")["backlog"] == 0


@pytest.mark.parametrize("keys,listing,cause", [
    ("pins: {keep: 'echo partial; exit 1'}", "ls items", "pin keep exited with code 1"),
    ("pins: {keep: echo}", "ls items", "pin keep printed nothing"),
    ("pins: {keep: [./absent]}", "ls items", "cannot start ./absent"),
    ("page: 10", "ls items | head -n 5; echo 'API down' >&2; exit 7", "code 7: API down"),
    ("format: json", "ls items", "line 1 of list")])
def test_bad_input_touches_nothing(site, keys, listing, cause):
    job(site, keys, items=10, listing=listing)
    result = run(site, code=1)
    assert result["outcome"] == "failed" and cause in result["error"] and len(left(site)) == 10
    assert cause in site.call("job run", "j", "--dry-run", code=1).err


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_resumes_with_its_pins_and_its_deadline(site, how):
    job(site, "every: 1h, page: 2, pins: {keep: [cat, keep-list]}", items=6)
    (site.folder / "keep-list").write_text("first\n")
    site.touch("hold")
    runtime = site.start()
    until((site.folder / "held").exists)
    deadline = state(site)["current_run"]["deadline"]
    (site.folder / "keep-list").write_text("changed\n")
    runtime.stop(how)
    assert state(site)["state"] == "stopped"
    (site.folder / "hold").unlink()
    site.drain()
    assert left(site) == [] and set(site.text("pins-seen").split()) == {"first"}
    assert (state(site)["runs"], state(site)["last_run"]["deadline"]) == (1, deadline)


@pytest.mark.parametrize("overlap", ["skip", "queue"])
def test_a_long_run_is_never_started_under_itself(site, overlap):
    site.script("work", "echo start >> runs; while [ ! -e go ]; do sleep 0.01; done; echo end >> runs")
    site.write(f"restart: {{max_backoff: 100ms}}\nshutdown_grace: 100ms\n"
               f"jobs: {{j: {{every: 100ms, overlap: {overlap}, exec: [./work], retry: {{max_age: 1ms}}}}}}")
    site.start()
    until(lambda: state(site)["skipped_runs"] >= 8)
    assert site.text("runs") == "start\n" and state(site)["state"] == "running"
    site.touch("go")
    until(lambda: state(site)["runs"] >= 4)
    assert site.text("runs").split()[:8] == ["start", "end"] * 4


def test_a_request_during_a_run_joins_it_or_queues_one_more(site):
    for overlap, runs in (("skip", 1), ("queue", 3)):
        site.write(f"jobs: {{j: {{overlap: {overlap}, exec: 'until rm go; do sleep 0.01; done; touch go'}}}}")
        runtime = site.start()
        skipped = state(site)["skipped_runs"]
        callers = [site.background("job run", "j") for _ in range(3)]
        until(lambda: state(site)["skipped_runs"] == skipped + (2 if overlap == "skip" else 1))
        site.touch("go")
        assert [caller.wait(20) for caller in callers] == [0, 0, 0] and state(site)["runs"] == runs
        runtime.stop()
        (site.folder / "go").unlink()


def test_after_a_timeout_nothing_runs_on_and_the_next_tick_does(site):
    job(site, "every: 1500ms, run_timeout: 700ms", items=10)
    site.touch("hold")
    site.start()
    until((site.folder / "held").exists)
    children = [pid for actor in site.stats()["actors"] if (pid := actor["pid"])]
    assert until(lambda: state(site)["last_run"])["outcome"] == "timeout"
    assert children and not any(map(is_alive, children)) and len(left(site)) == 10
    (site.folder / "hold").unlink()
    until(lambda: state(site)["last_run"]["outcome"] == "done" and not left(site))


def test_after_a_failure_the_next_tick_runs(site):
    job(site, "every: 200ms, pins: {keep: [cat, keep-list]}", items=3)
    site.start()
    assert until(lambda: state(site)["last_run"])["outcome"] == "failed"
    (site.folder / "keep-list").write_text("kept")
    until(lambda: state(site)["last_run"]["outcome"] == "done" and not left(site))


def test_a_hung_list_ends_with_the_run(site):
    job(site, "run_timeout: 300ms", listing="echo $$ > pid; exec sleep 600")
    assert run(site, code=4)["outcome"] == "timeout" and not is_alive(site.text("pid").strip())


def test_every_keeps_time_across_restarts_and_missed_slots_collapse(site):
    site.write("jobs: {j: {every: 1s, exec: cat >> runs}}")
    while state(site)["runs"] < 4:
        site.drain()
    starts = site.text("runs").split()
    seconds = [int(s[11:13]) * 3600 + int(s[14:16]) * 60 + float(s[17:-1]) for s in starts]
    assert 2.9 < (seconds[3] - seconds[0]) % 86400 < 3.9
    site.write("jobs: {j: {every: 1500ms, exec: cat >> runs}}")
    missed = time.monotonic() + 4
    until(lambda: time.monotonic() > missed)
    site.drain()
    assert state(site)["runs"] == 5


def test_each_run_gets_new_serve_children(site):
    site.script("child", r"""
        pin=$(cat "$SPILLWAY_PINS/now")
        while IFS='"' read -r _ _ _ id _; do
          echo "$pin" >> seen; echo "{\"id\":\"$id\",\"status\":\"done\"}"
        done""")
    site.write("jobs: {j: {pins: {now: [date, +%N]}, serve: [./child], concurrency: 1}}").start()
    run(site, code=0)
    run(site, code=0)
    assert len(set(site.text("seen").split())) == 2
