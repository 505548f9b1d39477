"""Drives the built programs as a user would, in a folder of the test's own."""
import contextlib
import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import textwrap
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SPILLWAY_BIN", ROOT / "build/release/bin"))
WORKER = f"{sys.executable}, -SI, {Path(__file__).with_name('worker.py')}"
# A serve child that emits each event just as it came.
PASS_ON = r"""exec sed -u 's/^{"id":\("[0-9]*"\).*"data":\(.*\)}$/{"id":\1,"status":"done","emit":[\2]}/' """


def until(condition, seconds=30):
    """Waits for a condition, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def is_alive(pid):
    return Path(f"/proc/{pid}").exists() and state_of(pid) not in ("Z", None)


def stat_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def state_of(pid):
    return (stat_of(pid) or [None])[0]


def descendants_of(pid):
    parents = {int(p): int(s[1]) for p in os.listdir("/proc") if p.isdigit() and (s := stat_of(p))}
    found = [pid]
    for parent in found:
        found += [child for child, its in parents.items() if its == parent]
    return found[1:]


def opened_by(pid):
    links = []
    for descriptor in os.scandir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(descriptor))
    return links


def peak_megabytes(pid):
    if "SPILLWAY_SANITIZED" in os.environ:
        return 0  # It would be the sanitizer's.
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


class Process(subprocess.Popen):
    """A program in the background, whose output goes to files."""

    def __init__(self, command, folder, number, **options):
        self.out, self.err = folder / f"out-{number}", folder / f"err-{number}"
        with open(self.out, "w") as out, open(self.err, "w") as err:
            super().__init__(command, **{"cwd": folder, "stdout": out, "stderr": err,
                                         "stdin": subprocess.DEVNULL, **options})

    def log(self):
        return self.err.read_text()

    def lines(self):
        return json_lines(self.out.read_text().rpartition("\n")[0])

    def stop(self, how=signal.SIGTERM):
        self.send_signal(how)
        return self.wait(30)


class Site:
    """One topology file and its data."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "topology.yaml"
        self.data = folder / "spillway.data"
        self.database = None
        self.processes = []

    def write(self, yaml):
        database = f"\ndatabase: {self.database}\n" if self.database and "database:" not in yaml else ""
        self.file.write_text(textwrap.dedent(yaml).replace("WORKER", WORKER) + database)
        return self

    def route_of(self, keys, stream="{}", more=""):
        """A topology with stream `s` and route `r`."""
        return self.write(f"streams:\n  s: {stream}\nroutes:\n  r: {{from: s, {keys}}}\n{more}")

    def script(self, name, text):
        path = self.folder / name
        path.write_text("#!/bin/sh\n" + textwrap.dedent(text))
        path.chmod(0o755)

    def command(self, words, *arguments):
        if words == "actor-stats":
            return [BIN / words, self.file, *map(str, arguments)]
        return [BIN / "spillway", *words.split(), self.file, *map(str, arguments)]

    def call(self, words, *arguments, code=0, stdin="", **options):
        result = subprocess.run(self.command(words, *arguments), cwd=self.folder, timeout=120,
                                input=stdin if isinstance(stdin, bytes) else stdin.encode(),
                                capture_output=True, **options)
        result.out, result.err = result.stdout.decode(), result.stderr.decode()
        assert code is None or result.returncode == code, result.out + result.err[-4000:]
        return result

    def spawn(self, command, **options):
        self.processes.append(Process(command, self.folder, len(self.processes), **options))
        return self.processes[-1]

    def background(self, words, *arguments, **options):
        return self.spawn(self.command(words, *arguments), **options)

    def start(self, *arguments, **options):
        runtime = self.background("run", *arguments, **options)
        until(lambda: runtime.poll() is not None
              or runtime.pid in [node["pid"] for node in self.stats()["nodes"].values()])
        assert runtime.poll() is None, runtime.log()
        return runtime

    def serve(self):
        """Starts a runtime whose topology has `http`, and returns its address."""
        runtime = self.start()
        return until(lambda: re.search(r"listening: on (\S+);", runtime.log()))[1]

    def drain(self, code=0):
        return self.call("run", "--until-idle", "--max-lifetime", "100s", code=code)

    def publish(self, events, *arguments, stream="s", code=0):
        lines = "".join((e if isinstance(e, str) else json.dumps(e)) + "\n" for e in events)
        return self.call("publish", stream, *arguments, stdin=lines, code=code)

    def read(self, stream="s"):
        return self.call("read", stream).out.splitlines()

    def stats(self):
        return json.loads(self.call("actor-stats", "--json").out)

    def route(self, name="r"):
        return self.stats()["routes"][name]

    def reaches(self, name="r", **wanted):
        until(lambda: wanted.items() <= self.route(name).items())

    def notices(self, kind):
        return [notice["message"] for notice in self.stats()["notices"] if notice["kind"] == kind]

    def dead(self, *arguments):
        return json_lines(self.call("dead list", "--json", *arguments).out)

    def text(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def disk_use(self, pattern):
        total = 0
        for file in self.data.glob(pattern):
            with contextlib.suppress(FileNotFoundError):
                total += file.stat().st_size
        return total

    def touch(self, name):
        (self.folder / name).touch()

    def trace(self, what="start"):
        lines = json_lines(self.text("trace.jsonl").rpartition("\n")[0])
        return [line for line in lines if line["what"] == what]

    def names(self, what="start"):
        return [line["n"] for line in self.trace(what)]

    @contextlib.contextmanager
    def locked(self, database):
        connection = sqlite3.connect(self.data / database, isolation_level=None, timeout=30)
        connection.execute("BEGIN IMMEDIATE")
        yield
        connection.close()

    def close(self):
        """Whatever a runtime has been through, two signals must end it."""
        runtimes = [process for process in self.processes if list(process.args[1:2]) == ["run"]]
        try:
            for how in (signal.SIGCONT, signal.SIGTERM, signal.SIGINT):
                for runtime in runtimes:
                    runtime.send_signal(how)
            for runtime in runtimes:
                runtime.wait(30)
        finally:
            for process in self.processes:
                process.kill()
                process.wait()


class Mock:
    """The example registry, with a quota."""

    def __init__(self, site, *options):
        server = site.spawn([sys.executable, ROOT / "configs/registry/mock_registry.py", *options])
        self.url = until(lambda: server.out.read_text().strip())

    def stats(self):
        return json.load(urllib.request.urlopen(self.url + "/stats"))


def numbered(count, **fields):
    return [{"n": n, **fields} for n in range(count)]


def outcomes(letter):
    return [attempt["outcome"] for attempt in letter["attempts"]]
