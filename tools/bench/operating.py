"""What it costs to look, and to publish over HTTP."""
import csv
import re
import statistics
import subprocess
from typing import Iterator

from peers import redis
from rig import MILLION, Figure, Site, event, one_route, output_of, running, timed, until
from throughput import FAST_SERVE


def inspection() -> Iterator[Figure]:
    def milliseconds(events: int, dead: int) -> list[float]:
        rejects = ["sed", "-u", 's/,.*/,"status":"rejected"}/']
        with Site(one_route(serve=rejects, prefetch=256)) as site, site.runtime():
            site.fill(dead)
            until(lambda: site.count("dead") == dead)
            site.call("pause", "r")
            site.fill(events)
            return [
                statistics.median(timed(lambda: site.call(words)) * 1000 for _ in range(31))
                for words in ("actor-stats", "dead list")
            ]

    sizes = zip(
        ("actor-stats", "spillway dead list"), milliseconds(10 * MILLION, MILLION), milliseconds(1000, 1000)
    )
    for name, large, small in sizes:
        yield Figure(
            f"`{name}` with 10 million events and a million dead letters",
            "ms",
            large,
            "a thousand of each",
            small,
            at_most=2,
        )


def watching() -> Iterator[Figure]:
    count = 4 * MILLION
    with Site(one_route(**FAST_SERVE)) as site:
        site.fill(count)

        def rate(is_watched: bool) -> float:
            site.call("seek", "r", "oldest")
            watch = site.command("actor-stats", "--watch") if is_watched else ["true"]
            with running(watch, stdout=subprocess.DEVNULL):
                return count / timed(lambda: site.call("run", "--until-idle"))

        # The cost is smaller than the noise of one run, so the two take turns many times.
        rates = [(turn % 4 in (1, 2), rate(turn % 4 in (1, 2))) for turn in range(24)]
        assert site.count("done") == count * len(rates)
    watched, alone = (statistics.median(r for w, r in rates if w == which) for which in (True, False))
    yield Figure("Draining under `actor-stats --watch`", "events/s", watched, "unwatched", alone, 0.98)


def http() -> Iterator[Figure]:
    with redis() as socket:
        report = output_of(
            ["redis-benchmark", "-s", socket, *"-c 64 -n 300000 --csv XADD s * d".split(), event(0)]
        )
        theirs = float(list(csv.reader(report.replace(event(0), "").splitlines()))[-1][1])
    with Site({"streams": {"s": {}}, "http": "127.0.0.1:0"}) as site, running(
        site.command("run"), stderr=subprocess.PIPE, text=True
    ) as runtime:
        assert runtime.stderr
        url = re.findall(r"http://[\d.:]+", runtime.stderr.readline())[0]
        script = site.folder / "post.lua"
        script.write_text(f"wrk.method = 'POST'; wrk.body = '{event(0)}'")
        token = "Authorization: Bearer " + site.call("token", "--publish").strip()
        report = output_of(["wrk", "-t1", "-c64", "-d5s", "-s", script, "-H", token, url + "/streams/s"])
        answered = int(re.findall(r"(\d+) requests in", report)[0])
        assert "Non-2xx" not in report and site.stats()["streams"]["s"]["last"] >= answered
        ours = float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])
    yield Figure(
        "HTTP publish, 64 connections, one event a request",
        "events/s",
        ours,
        "Redis `XADD`, 64 connections",
        theirs,
        1,
    )
