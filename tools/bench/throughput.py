"""How fast events go in and out."""
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

from peers import jetstream_rate, redis_probe
from rig import MILLION, PROBE, Figure, Site, event, handler_rate, one_route, output_of, probe, timed

PYTHON_WORKER = [sys.executable, str(Path(__file__).with_name("idle_worker.py").resolve())]
FAST_SERVE: dict[str, Any] = {"serve": [PROBE, "worker"], "prefetch": 256}


def children() -> Iterator[Figure]:
    count = 5000
    with Site(one_route(exec=["/bin/true"])) as site:
        site.fill(count)
        ours = site.drain_rate(count)
    seconds = timed(lambda: output_of(["xargs", "-P4", "-n1", "/bin/true"], input="x\n" * count))
    yield Figure("Drain into `exec: [/bin/true]`", "events/s", ours, "`xargs -P4`", count / seconds, 1)
    with Site({}) as site:
        command = "parallel --will-cite -j4 --joblog log /bin/true".split()
        seconds = timed(lambda: output_of(command, input="x\n" * 500, cwd=site.folder))
    yield Figure(
        "Drain into `exec: [/bin/true]`", "events/s", ours, "GNU parallel with a job log", 500 / seconds, 6
    )


def streams() -> Iterator[Figure]:
    redis = redis_probe("redis", 300_000, 2)
    peers = {"Redis Streams": redis["both"], "JetStream": jetstream_rate(300_000, 2)}
    faster = max(peers.values())
    handler = handler_rate(one_route(handler="count"), 2 * MILLION, 2)
    for peer, rate in peers.items():
        yield Figure("Publish plus drain, C++ handler", "events/s", handler, peer, rate, 10)
    with Site(one_route(**FAST_SERVE)) as site:
        path = site.events_file(2 * MILLION)
        seconds = timed(lambda: site.call("publish", "s", path)) + 2 * MILLION / site.drain_rate(2 * MILLION)
    work = "`spillway publish`, then `run` into a compiled `serve` worker"
    yield Figure(work, "events/s", 2 * MILLION / seconds, "the faster of those", faster, 4)
    with Site({"streams": {"s": {}, "followed": {"follow": "events.jsonl"}}}) as site:
        path = site.events_file(MILLION)
        published = MILLION / timed(lambda: site.call("publish", "s", path))
        followed = MILLION / timed(lambda: site.call("run", "--until-idle"))
        assert [stream["last"] for stream in site.stats()["streams"].values()] == [MILLION] * 2
    yield Figure(
        "`spillway publish` of a file", "events/s", published, "pipelined Redis `XADD`", redis["publish"], 5
    )
    yield Figure("Catching up on a followed file", "events/s", followed, "`spillway publish`", published, 0.8)


def python() -> Iterator[Figure]:
    count = 500_000
    with Site(one_route(serve=PYTHON_WORKER, prefetch=256, concurrency=1)) as site:
        site.fill(count)
        ours = site.drain_rate(count)
        requests = site.folder / "requests"
        requests.write_text(
            "".join(
                f'{{"id":"{n}","event":"s:{n}","key":null,"attempt":1,"data":{event(n)}}}\n'
                for n in range(count)
            )
        )
        pipeline = ["sh", "-c", f'cat requests | "$@" | wc -l | grep -qx {count}', "sh", *PYTHON_WORKER]
        seconds = timed(lambda: subprocess.run(pipeline, cwd=site.folder, check=True))
    yield Figure(
        "Python `serve` worker with `prefetch`",
        "events/s",
        ours,
        "itself on a bare pipe",
        count / seconds,
        0.8,
    )


def serve() -> Iterator[Figure]:
    workers = (("Python", PYTHON_WORKER, 200_000), ("compiled", [str(PROBE), "worker"], 500_000))
    for name, worker, count in workers:
        with Site(one_route(serve=worker)) as site:
            site.fill(count)
            ours = site.drain_rate(count)
        bare = probe("pipes", shlex.join(worker), count, 4)["both"]
        yield Figure(f"`serve` at default settings, {name}", "events/s", ours, "bare pipes", bare, 0.7)


def singly() -> Iterator[Figure]:
    with Site(one_route(handler="count")) as site:
        ours = probe("singly", site.file, 200_000, 64)["publish"]
    theirs = redis_probe("redis-singly", 200_000, 64)["publish"]
    yield Figure(
        "One event a `publish` call, from 64 threads", "events/s", ours, "Redis, 64 connections", theirs, 2
    )


def features() -> Iterator[Figure]:
    plain = handler_rate(one_route(handler="count"), MILLION, 2)
    variants: list[tuple[str, dict[str, Any], dict[str, Any], float]] = [
        ("`order: key` over 10,000 keys", {"key": "/customer"}, {}, 0.5),
        ("With `id`", {"id": "/id"}, {}, 0.3),
        ("With `to`", {}, {"to": "out"}, 0.4),
        ("Healthy events, when 1% always fail", {}, {"dead_to": "out"}, 0.7),
    ]
    for name, stream, keys, target in variants:
        topology = one_route(stream, handler="count", **keys)
        topology["streams"]["out"] = {}
        yield Figure(name, "events/s", handler_rate(topology, MILLION, 2), "the plain handler", plain, target)


def sizes() -> Iterator[Figure]:
    for name, size, count in (
        ("20 bytes", 20, 2 * MILLION),
        ("64 KiB", 64 << 10, 8000),
        ("8 MiB", 8 << 20, 64),
    ):
        ours = handler_rate(one_route(handler="count"), count, 2, size)
        theirs = redis_probe("redis", min(count, 300_000), 2, size)["both"]
        yield Figure(f"Publish plus drain, events of {name}", "events/s", ours, "Redis Streams", theirs)


def limits() -> Iterator[Figure]:
    for rate in (10, 10_000):
        topology = {**one_route(handler="count", limit="l"), "limits": {"l": {"count": rate, "per": "1s"}}}
        with Site(topology) as site:
            paced = probe("paced", site.file, rate * 6)
        assert paced["fullest_second"] <= rate, f"a second held {paced['fullest_second']}"
        yield Figure(
            f"A saturated limit of {rate:,} a second", "events/s", paced["rate"], "the limit", rate, 0.98
        )
