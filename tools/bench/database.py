"""Many nodes on PostgreSQL, and what they cost its server."""
import contextlib
import subprocess
import time
from pathlib import Path
from typing import Any, Iterator

from peers import graphile_rate
from postgres_server import Postgres
from rig import MILLION, PROBE, Figure, Site, handler_rate, one_route, running, until


def server() -> Postgres:
    return Postgres(shared_preload_libraries="pg_stat_statements", shared_buffers="512MB", max_wal_size="4GB")


class Meter:
    """What a server has done since this was made."""

    def __init__(self, postgres: Postgres) -> None:
        self.postgres = postgres
        postgres.sql("CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()")
        self.began, self.used = time.monotonic(), self.processor_seconds()

    def statements(self) -> int:
        return int(self.postgres.sql("SELECT sum(calls) FROM pg_stat_statements WHERE query !~ 'pg_stat_'"))

    def seconds(self) -> float:
        return time.monotonic() - self.began

    def processor_seconds(self) -> float:
        master = (self.postgres.folder / "data/postmaster.pid").read_text().split()[0]
        ticks = 0
        for file in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                fields = file.read_text().rpartition(")")[2].split()
                ticks += sum(map(int, fields[11:15])) if master in (file.parent.name, fields[1]) else 0
        return ticks / 100

    def cost(self, work: str, events: int) -> Iterator[Figure]:
        used = self.processor_seconds() - self.used
        yield Figure(f"Statements for 1,000 events, {work}", "", self.statements() * 1000 / events)
        yield Figure(f"The server's processor for an event, {work}", "µs", used * 1e6 / events)


def postgresql() -> Iterator[Figure]:
    with server() as postgres:
        theirs = graphile_rate(postgres.new_database(), 100_000)
        topology = {**one_route(handler="count"), "database": postgres.new_database()}
        meter = Meter(postgres)
        ours = handler_rate(topology, MILLION, 2)
        work = "Publish plus drain on PostgreSQL, C++ handler"
        yield Figure(work, "events/s", ours, "batched graphile-worker", theirs, 10)
        yield from meter.cost("in bulk", MILLION)


@contextlib.contextmanager
def fleet(postgres: Postgres, size: int, **keys: Any) -> Iterator[Site]:
    with Site(
        {**one_route(**keys), "database": postgres.new_database()}
    ) as site, contextlib.ExitStack() as nodes:
        for node in range(size):
            nodes.enter_context(running(site.command("run", "--node", str(node)), stderr=subprocess.DEVNULL))
        until(lambda: [node["state"] for node in site.stats()["nodes"].values()] == ["running"] * size)
        yield site


def finish(site: Site, count: int) -> float:
    """Events a second. It looks only near the end, since looking costs the nodes time."""
    start = time.monotonic()
    site.fill(count)
    workers = len(site.stats()["nodes"]) * 4
    time.sleep(max(start + count * 0.05 / workers - time.monotonic(), 0))
    until(lambda: site.count("done") == count)
    return count / (time.monotonic() - start)


def nodes() -> Iterator[Figure]:
    rates = []
    with server() as postgres:
        for size in (1, 8):
            with fleet(postgres, size, serve=[PROBE, "worker", "50"]) as site:
                meter = Meter(postgres)
                rates.append(finish(site, 800 * size))
                if size == 1:
                    continue
                yield Figure(
                    "Eight nodes, with events of 50 ms", "events/s", rates[1], "one node", rates[0], 7
                )
                yield from meter.cost("one at a time on eight nodes", 800 * size)
                meter = Meter(postgres)
                time.sleep(10)
                yield Figure(
                    "Statements a second from an idle node", "", meter.statements() / meter.seconds() / size
                )
