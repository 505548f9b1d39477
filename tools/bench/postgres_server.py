"""A throwaway PostgreSQL server on loopback, for the tests and the benchmark.

As a program, it runs a command with SPILLWAY_TEST_DATABASE set to the URL of such a server.
"""
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Postgres:
    def __init__(self, **settings: str) -> None:
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        on_path = shutil.which("initdb") or "initdb"
        self.programs = (debian[-1] if debian else Path(on_path)).parent
        self.folder = Path(tempfile.mkdtemp(prefix="spillway-postgres-"))
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self.databases = 0
        (self.folder / "password").write_text(self.password)
        # The server refuses to run as root.
        self.user: dict[str, Any] = {}
        if os.geteuid() == 0:
            self.user = {"user": "nobody", "group": "nogroup", "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        self.call("initdb", *"-D data -U owner -A md5 --pwfile password -E UTF8 --no-locale -N".split())
        place = {"listen_addresses": "127.0.0.1", "port": str(self.port), "unix_socket_directories": ""}
        with open(self.folder / "data/postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in {**place, **settings}.items())
        self.start()

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *error: object) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def call(self, program: str, *arguments: str) -> str:
        command = [str(self.programs / program), *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.user)
        if done.returncode != 0:
            raise RuntimeError(done.stdout + done.stderr)
        return str(done.stdout)

    def start(self) -> None:
        self.call("pg_ctl", "-D", "data", "-l", "log", "start")

    def crash(self) -> None:
        """Stops it at once, with no checkpoint."""
        self.call("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://owner:{self.password}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement: str, url: str = "") -> str:
        return self.call("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement, url or self.url()).strip()

    def new_database(self) -> str:
        self.databases += 1
        self.sql(f"CREATE DATABASE d{self.databases}")
        return self.url(f"d{self.databases}")


if __name__ == "__main__":
    with Postgres() as server:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "SPILLWAY_TEST_DATABASE": server.url()}))
