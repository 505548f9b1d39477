"""How fast events go in and out."""
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

from rig import PROBE, Figure, Site, event, one_route, output_of, probe, redis, timed

MILLION = 1_000_000
PYTHON_WORKER = [sys.executable, str(Path(__file__).with_name("idle_worker.py").resolve())]
FAST_SERVE: dict[str, Any] = {"serve": [PROBE, "worker"], "prefetch": 256}


def children() -> Iterator[Figure]:
    count = 5000
    with Site(one_route(exec=["/bin/true"])) as site:
        site.fill(count)
        ours = site.drain_rate(count)
    seconds = timed(lambda: output_of(["xargs", "-P4", "-n1", "/bin/true"], input="x\n" * count))
    yield Figure("Drain into `exec: [/bin/true]`", "events/s", ours, "`xargs -P4`", count / seconds, 1)


def streams() -> Iterator[Figure]:
    for producers, name in (("2", "two producers"), ("1", "one producer")):
        with redis() as socket:
            theirs = probe("redis", socket, "300000", producers)
        with Site(one_route(handler="count")) as site:
            ours = probe("handler", site.file, "2000000", producers)
        work = f"Publish plus drain, C++ handler, {name}"
        yield Figure(work, "events/s", ours["both"], "Redis Streams", theirs["both"], 10)
    with Site({"streams": {"s": {}, "followed": {"follow": "events.jsonl"}}}) as site:
        path = site.events_file(MILLION)
        published = MILLION / timed(lambda: site.call("publish", "s", path))
        followed = MILLION / timed(lambda: site.call("run", "--until-idle"))
        assert [stream["last"] for stream in site.stats()["streams"].values()] == [MILLION] * 2
    yield Figure(
        "`spillway publish` of a file", "events/s", published, "pipelined Redis `XADD`", theirs["publish"], 5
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


def limits() -> Iterator[Figure]:
    for rate in (10, 10_000):
        topology = {**one_route(handler="count", limit="l"), "limits": {"l": {"count": rate, "per": "1s"}}}
        with Site(topology) as site:
            paced = probe("paced", site.file, str(rate * 6))
        assert paced["fullest_second"] <= rate, f"a second held {paced['fullest_second']}"
        yield Figure(
            f"A saturated limit of {rate:,} a second", "events/s", paced["rate"], "the limit", rate, 0.98
        )
