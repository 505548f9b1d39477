"""Memory and disk under large backlogs, and jobs."""
import time
from typing import Iterator

from rig import Figure, Site, one_route, output_of, peak_megabytes, timed, until
from throughput import FAST_SERVE, MILLION, PYTHON_WORKER


def backlog() -> Iterator[Figure]:
    with Site(one_route(**FAST_SERVE)) as site:
        site.fill(10 * MILLION)
        with site.runtime() as runtime:
            until(lambda: site.count("done") > MILLION)
            yield Figure(
                "Memory, draining a backlog of 10 million", "MB", peak_megabytes(runtime), at_most=64
            )


def retrying() -> Iterator[Figure]:
    fails = ["sed", "-u", 's/,.*/,"status":"failed"}/']
    with Site(one_route(serve=fails, prefetch=256, retry={"backoff": "1s"})) as site:
        site.fill(MILLION)
        with site.runtime() as runtime:
            until(lambda: site.count("failures") > MILLION)
            yield Figure("Memory, with a million events retrying", "MB", peak_megabytes(runtime), at_most=64)


def retention() -> Iterator[Figure]:
    with Site(one_route({"retention": {"keep": "1s"}}, **FAST_SERVE)) as site, site.runtime():
        path = site.events_file(10_000)
        sizes = []
        for _ in range(200):
            site.call("publish", "s", path)
            time.sleep(0.05)
            sizes.append(
                sum(file.stat().st_size for file in site.folder.glob("spillway.data/**/*.db*")) / 1e6
            )
    yield Figure(
        "Disk in the last third of steady traffic with `keep: 1s`",
        "MB",
        max(sizes[134:]),
        "the middle third",
        max(sizes[67:134]),
        at_most=1.2,
    )


def job() -> Iterator[Figure]:
    count = 2 * MILLION
    listing = f"seq $((${{SPILLWAY_AFTER:-0}} + 1)) {count} | head -n $SPILLWAY_PAGE"
    peaks = []
    for name, worker in (("Python", {**FAST_SERVE, "serve": PYTHON_WORKER}), ("compiled", FAST_SERVE)):
        with Site(one_route({"format": "text"}, **worker)) as site:
            output_of(site.command("publish", "s"), input=output_of(["seq", str(count)]))
            plain = site.drain_rate(count)
        for page in (1000, 50_000):
            with Site({"jobs": {"r": {"list": listing, "page": page, **worker}}}) as site:
                with site.runtime() as runtime:
                    until(lambda: site.stats()["running"])
                    rate = count / timed(lambda: site.call("job run", "r"))
                    peaks.append(peak_megabytes(runtime))
                assert site.count("done") == count
            work = f"A job over 2 million items, {name} `serve` worker, pages of {page:,}"
            yield Figure(work, "items/s", rate, "a plain route", plain, 0.5)
    yield Figure("Memory, the most of those jobs", "MB", max(peaks), at_most=64)
