"""What every part of the benchmark needs: scratch topologies, timing and memory."""
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

BIN = Path(sys.argv[1]).resolve()
PROBE = BIN / "spillway-bench"
MILLION = 1_000_000
Words = Sequence[str | Path]


@dataclass
class Figure:
    """One measurement, and what it is compared with in the same run."""

    name: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float = 0
    at_least: float = 0  # Of the ratio, or with no peer, of the figure itself.
    at_most: float = 0

    @property
    def is_headline(self) -> bool:
        """It is a rate beside another product's."""
        products = ("Redis", "JetStream", "graphile", "xargs", "parallel", "faster")
        return self.unit == "events/s" and any(name in self.peer for name in products)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def output_of(command: Words, **options: Any) -> str:
    return str(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout)


def probe(
    kind: str, target: str | Path, events: int, producers: int = 1, size: int = 200
) -> dict[str, float]:
    return dict(json.loads(output_of([PROBE, kind, target, str(events), str(producers), str(size)])))


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def event(number: int) -> str:
    """200 bytes of JSON."""
    start = f'{{"id":{number},"customer":"c{number * 7919 % 10000:04}","type":"created","path":"'
    return start.ljust(198, "x") + '"}'


def peak_megabytes(process: subprocess.Popen[Any]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextlib.contextmanager
def running(command: Words, **options: Any) -> Iterator[subprocess.Popen[Any]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Site:
    """A topology in a scratch folder on the build's disk, which goes when the block ends."""

    def __init__(self, topology: dict[str, Any]) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=BIN.parent, prefix="bench-"))
        self.file = self.folder / "topology.yaml"
        self.file.write_text(json.dumps(topology, default=str))

    def __enter__(self) -> "Site":
        return self

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self.folder)

    def command(self, words: str, *arguments: str | Path) -> list[str | Path]:
        if words == "actor-stats":
            return [BIN / words, self.file, *arguments]
        return [BIN / "spillway", *words.split(), self.file, *arguments]

    def call(self, words: str, *arguments: str | Path) -> str:
        return output_of(self.command(words, *arguments), stderr=subprocess.DEVNULL)

    def runtime(self) -> contextlib.AbstractContextManager[subprocess.Popen[Any]]:
        return running(self.command("run"), stderr=subprocess.DEVNULL)

    def stats(self) -> dict[str, Any]:
        return dict(json.loads(self.call("actor-stats", "--json")))

    def count(self, field: str) -> int:
        return int(self.stats()["routes"]["r"][field])

    def events_file(self, count: int) -> Path:
        path = self.folder / "events.jsonl"
        with open(path, "w") as file:
            file.writelines(event(number) + "\n" for number in range(count))
            file.flush()
            os.fsync(file.fileno())
        return path

    def fill(self, count: int, stream: str = "s") -> None:
        path = self.events_file(min(count, 1_000_000))
        for _ in range(max(count // 1_000_000, 1)):
            self.call("publish", stream, path)

    def drain_rate(self, count: int) -> float:
        seconds = timed(lambda: self.call("run", "--until-idle"))
        assert self.count("done") == count
        return count / seconds


def one_route(stream: dict[str, Any] | None = None, **keys: Any) -> dict[str, Any]:
    return {"streams": {"s": stream or {}}, "routes": {"r": {"from": "s", **keys}}}


def handler_rate(topology: dict[str, Any], events: int, producers: int = 1, size: int = 200) -> float:
    with Site(topology) as site:
        return probe("handler", site.file, events, producers, size)["both"]


def processor_seconds(pid: int) -> float:
    """Of all its threads, and finer than the ticks in `stat`."""
    return (
        sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )
