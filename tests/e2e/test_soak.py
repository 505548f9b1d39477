"""Real processes under load, killed and frozen at random. `tools/dev soak` runs it for 1,000 kills."""
import contextlib
import ctypes
import json
import os
import random
import signal
import statistics
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import PASS_ON, descendants_of, is_alive, opened_by, stat_of, until

KILLS = int(os.environ.get("SPILLWAY_SOAK_KILLS", 40))
TOPOLOGY = """
    shutdown_grace: 5s
    restart: {max_backoff: 200ms}
    streams:
      s: {key: /k, id: /n, retention: {keep: 2s}}
      mid: {retention: {keep: 0s}}
      out: {retention: {keep: 0s}}
    routes:
      r: {from: s, serve: [./pass-on], prefetch: 8, to: mid,
          retry: &patient {max_orphans: 1000, backoff: 10ms}}
      batches: {from: mid, exec: [cat], batch: 50, to: out, retry: *patient}
      record: {from: out, order: strict, batch: 500, exec: [./record], retry: *patient}
"""


@pytest.fixture
def subreaper():
    """Whatever outlives its parent stays a descendant of the test, and so is found."""
    ctypes.CDLL(None).prctl(36, 1)
    yield
    ctypes.CDLL(None).prctl(36, 0)


def name_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip()


def reap_orphans(own_children):
    """The producer waits for its publishers itself."""
    for pid in set(descendants_of(os.getpid())) - own_children:
        if not is_alive(pid) and name_of(pid) != "spillway":
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)


@contextlib.contextmanager
def held(pid):
    """Yields a function that signals this descendant, and never a process that has reused its id."""

    def send(how):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(descriptor, how)
            return True

    try:
        descriptor = os.pidfd_open(pid)
    except OSError:
        yield lambda how: False
        return
    yield send if pid in descendants_of(os.getpid()) else lambda how: False
    os.close(descriptor)


class Producer(threading.Thread):
    """Publishes each batch until it is acknowledged."""

    def __init__(self, site):
        super().__init__()
        self.site, self.acknowledged, self.process, self.is_done = site, 0, None, False

    def run(self):
        batch = self.site.folder / "batch"
        while not self.is_done:
            numbers = range(self.acknowledged, self.acknowledged + 200)
            batch.write_text("".join(json.dumps({"n": n, "k": n % 50}) + "\n" for n in numbers))
            self.process = subprocess.Popen(
                self.site.command("publish", "s", batch), stdout=subprocess.DEVNULL
            )
            if self.process.wait() == 0:
                self.acknowledged += 200
            time.sleep(0.04)


def footprint(site, runtime):
    pages = int(stat_of(runtime.pid)[21])
    on_disk = site.disk_use("**/*.db") + site.disk_use("streams/*.events/*")
    return {"memory": pages * 4096, "descriptors": len(opened_by(runtime.pid)), "disk": on_disk}


def strike(runtime, producer, targets, chance):
    """Returns what was killed, if anything was."""
    kind = chance.choice(targets)
    below = descendants_of(runtime.pid)
    keepers = [pid for pid in below if name_of(pid) == "spillway-keeper"]
    pids = {
        "runtime": [runtime.pid],
        "keeper": keepers,
        "worker": sorted(set(below) - set(keepers)),
        "publisher": [producer.process.pid],
    }[kind]
    if not pids:
        return None
    with held(chance.choice(pids)) as send:
        if chance.random() < 0.8:
            return send(signal.SIGKILL) and kind
        send(signal.SIGSTOP)
        time.sleep(chance.uniform(0, 0.3))
        send(signal.SIGCONT)


def test_kills_lose_nothing_and_leave_nothing_behind(site, subreaper, monkeypatch):
    # LeakSanitizer stops a process as it ends, and hangs if another does so too.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    site.script("pass-on", PASS_ON)
    site.script("record", '(echo; echo "# $SPILLWAY_EVENT"; cat) >> recorded')
    before = set(descendants_of(os.getpid()))
    runtime = site.write(TOPOLOGY).start()
    producer, chance, kills, samples = Producer(site), random.Random(1), Counter(), []
    producer.start()
    until(lambda: producer.process)
    try:
        while kills.total() < KILLS:
            # For the second half one runtime lives on, so that what it leaks would show.
            lives_on = kills.total() >= KILLS / 2
            time.sleep(chance.uniform(0, 0.15))
            assert producer.is_alive()
            reap_orphans(before | {runtime.pid})
            killed = strike(
                runtime, producer, ["keeper", "worker", "publisher", "runtime"][: 4 - lives_on], chance
            )
            kills.update([killed] if killed else [])
            if killed == "runtime":
                runtime.wait()
                runtime = site.background("run")
            elif lives_on:
                samples.append(footprint(site, runtime))
    finally:
        producer.is_done = True
        producer.join()
    until(lambda: site.call("actor-stats", "--check", code=None).returncode == 0)
    assert runtime.stop() == 0
    site.drain()

    stats = site.stats()
    stored = stats["streams"]["s"]["last"]
    assert [(route["done"], route["dead"]) for route in stats["routes"].values()] == [(stored, 0)] * 3
    assert stats["streams"]["out"]["last"] == stored
    recorded = {line for line in site.text("recorded").splitlines() if line.endswith("}")}
    assert all(json.dumps({"n": n, "k": n % 50}) in recorded for n in range(producer.acknowledged))
    until(lambda: not any(map(is_alive, set(descendants_of(os.getpid())) - before)))

    quarter = len(samples) // 4
    print(f"\n{dict(kills)}; {producer.acknowledged} events")
    for what, slack in (("memory", 8e6), ("descriptors", 30), ("disk", 4e6)):
        early, late = (
            statistics.median(sample[what] for sample in part)
            for part in (samples[quarter:2 * quarter], samples[-quarter:])
        )
        print(f"{what}: {early:,.0f}, and later {late:,.0f}")
        assert late <= early + slack or "SPILLWAY_SANITIZED" in os.environ
