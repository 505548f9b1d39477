"""Memory and disk under large backlogs, and jobs."""
import json
import subprocess
import time
from typing import Iterator

from rig import Figure, Site, one_route, output_of, peak_megabytes, timed, until
from throughput import FAST_SERVE, MILLION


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
    with Site(one_route({"format": "text"}, **FAST_SERVE)) as site:
        subprocess.run(
            site.command("publish", "s"),
            input=output_of(["seq", str(count)]),
            text=True,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        plain = site.drain_rate(count)
    listing = f"first=$((${{SPILLWAY_AFTER:-0}} + 1)); seq $first {count} | head -n $SPILLWAY_PAGE"
    for page in (1000, 50_000):
        with Site(
            {"jobs": {"r": {"list": listing, "page": page, **FAST_SERVE}}}
        ) as site, site.runtime() as runtime:
            until(lambda: site.stats()["running"])
            results = []
            seconds = timed(lambda: results.append(json.loads(site.call("job run", "r", "--json"))))
            assert results[0]["done"] == count
            yield Figure(
                f"A job over 2 million items, pages of {page:,}",
                "items/s",
                count / seconds,
                "a plain route",
                plain,
                0.5,
            )
            yield Figure(f"Memory of that job, pages of {page:,}", "MB", peak_megabytes(runtime), at_most=64)
