"""Memory and disk under large backlogs, and jobs."""
import contextlib
import statistics
import time
from pathlib import Path
from typing import Iterator

from rig import MILLION, Figure, Site, one_route, output_of, peak_megabytes, processor_seconds, timed, until
from throughput import FAST_SERVE, PYTHON_WORKER


def backlog() -> Iterator[Figure]:
    def measure(count: int) -> tuple[float, float, float]:
        with Site(one_route(**FAST_SERVE)) as site:
            site.fill(count)
            site.call("pause", "r")
            start_up = statistics.median(timed(lambda: site.call("run", "--until-idle")) for _ in range(21))
            site.call("resume", "r")
            each = 1 / site.drain_rate(count)
            site.call("seek", "r", "oldest")
            with site.runtime() as runtime:
                until(lambda: site.count("backlog") == 0)
                return each * 1e9, start_up * 1000, peak_megabytes(runtime)

    small, large = measure(MILLION), measure(10 * MILLION)
    yield Figure(
        "Time an event, with a backlog of 10 million", "ns", large[0], "1 million", small[0], at_most=1.2
    )
    yield Figure(
        "Start and stop, with a backlog of 10 million", "ms", large[1], "1 million", small[1], at_most=1.2
    )
    yield Figure("Memory, draining a backlog of 10 million", "MB", large[2], at_most=64)


def routes() -> Iterator[Figure]:
    rates = []
    for count in (1, 500):
        names = [n or "" for n in range(count)]
        topology = {
            "streams": {f"s{name}": {} for name in names},
            "routes": {f"r{name}": {"from": f"s{name}", **FAST_SERVE, "concurrency": 1} for name in names},
        }
        with Site(topology) as site:
            events = 5 * MILLION // count
            for suffix in names:
                site.fill(events, f"s{suffix}")
            rates.append(site.drain_rate(events) * count)
            with site.runtime() as runtime:
                until(lambda: site.stats()["running"])
                time.sleep(3)
                before = processor_seconds(runtime.pid)
                time.sleep(120)  # Retention looks once in that time.
                share = (processor_seconds(runtime.pid) - before) / 120
                name = "1 route" if count == 1 else f"{count} routes"
                yield Figure(f"Processor, idle with {name}", "% of a core", share * 100, at_most=0.2)
                yield Figure(f"Memory, idle with {name}", "MB", peak_megabytes(runtime))
    yield Figure(
        "Draining 500 routes, each with a stream and a `serve` child",
        "events/s",
        rates[1],
        "1 route",
        rates[0],
    )


def retrying() -> Iterator[Figure]:
    fails = ["sed", "-u", 's/,.*/,"status":"failed"}/']
    with Site(one_route(serve=fails, prefetch=256, retry={"backoff": "1s"})) as site:
        site.fill(MILLION)
        with site.runtime() as runtime:
            until(lambda: site.count("failures") > MILLION)
            yield Figure("Memory, with a million events retrying", "MB", peak_megabytes(runtime), at_most=64)


def disk_use(folder: Path) -> int:
    """A file may be deleted while it is being counted."""
    total = 0
    for file in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def retention() -> Iterator[Figure]:
    with Site(one_route({"retention": {"keep": "1s"}}, **FAST_SERVE)) as site, site.runtime():
        path = site.events_file(10_000)
        sizes = []
        for _ in range(200):
            site.call("publish", "s", path)
            time.sleep(0.05)
            sizes.append(disk_use(site.folder / "spillway.data") / 1e6)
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
