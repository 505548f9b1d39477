"""The peers' servers, each started afresh on loopback or a Unix socket."""
import contextlib
import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from postgres_server import free_port
from rig import BIN, Site, Words, output_of, probe, running, until


@contextlib.contextmanager
def redis() -> Iterator[Path]:
    """Syncs every write, and never stops to rewrite its log. Yields its socket."""
    with Site({}) as site, tempfile.TemporaryDirectory() as short:
        path = Path(short) / "socket"
        settings = "--port 0 --appendonly yes --appendfsync always --auto-aof-rewrite-percentage 0"
        command: Words = ["redis-server", *settings.split(), "--save", "", "--unixsocket", path]
        with running(command, cwd=site.folder, stdout=subprocess.DEVNULL):
            until(path.exists)
            yield path


def redis_probe(kind: str, events: int, producers: int = 1, size: int = 200) -> dict[str, float]:
    with redis() as path:
        return probe(kind, path, events, producers, size)


def jetstream_rate(events: int, producers: int) -> float:
    port = free_port()
    with Site({}) as site:
        command: Words = ["nats-server", "-js", "-sd", site.folder, "-a", "127.0.0.1", "-p", str(port)]
        with running(command, stderr=subprocess.DEVNULL):
            until(lambda: is_listening(port))
            return probe("jetstream", f"nats://127.0.0.1:{port}", events, producers)["both"]


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def graphile_rate(url: str, events: int) -> float:
    modules = {"NODE_PATH": str(BIN.parents[1] / "peers/node_modules")}
    printed = output_of(
        ["node", Path(__file__).with_name("graphile.js"), url, str(events)], env=os.environ | modules
    )
    return float(json.loads(printed)["both"])
