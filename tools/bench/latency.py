"""How soon things happen."""
import os
import statistics
import subprocess
import time
from typing import Iterator

from peers import redis_probe
from rig import Figure, Site, event, one_route, probe, running


def idle_sync() -> float:
    """The least that anything durable can take, in microseconds: it overwrites a block that exists."""
    waits = []
    with Site({}) as site, open(site.folder / "block", "wb", buffering=0) as file:
        for _ in range(600):
            time.sleep(0.005)
            start = time.perf_counter()
            os.pwrite(file.fileno(), bytes(4096), 0)
            os.fdatasync(file.fileno())
            waits.append((time.perf_counter() - start) * 1e6)
    return statistics.median(waits)


def waking() -> Iterator[Figure]:
    with Site(one_route(handler="count")) as site:
        ours = probe("wake", site.file, 600)
    theirs = redis_probe("redis-wake", 600)
    for key, name in (("median", "median"), ("p99", "99th percentile")):
        work = f"From publish to an idle handler, {name}"
        yield Figure(work, "µs", ours[key], "Redis, to receipt", theirs[key], at_most=0.8)
    work = "One synced write to an idle disk, median"
    yield Figure(work, "µs", idle_sync(), "Redis, to receipt", theirs["median"])


def pull() -> Iterator[Figure]:
    topology = one_route({"follow": "events.jsonl"}, pull=True, concurrency=1)
    with Site(topology) as site, open(site.folder / "events.jsonl", "a") as file, running(
        site.command("next", "r", "--follow"), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as consumer, running(
        site.command("publish", "s"),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as publisher:
        assert consumer.stdout and publisher.stdin
        waits: list[list[float]] = [[], []]
        for number in range(200):
            time.sleep(0.01)
            start = time.perf_counter()
            print(event(number), file=publisher.stdin if number % 2 else file, flush=True)
            assert f'"delivery":{number + 1},' in consumer.stdout.readline()
            waits[number % 2].append((time.perf_counter() - start) * 1000)
            site.call("ack", "r", str(number + 1))
    appended, published = (statistics.median(times) for times in waits)
    yield Figure(
        "From an appended line to a waiting `next`", "ms", appended, "a published line", published, at_most=2
    )
