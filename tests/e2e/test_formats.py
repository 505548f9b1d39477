"""What a released version stored must open in every later one.

Each folder in tests/samples is one format. Run this file as a program to store today's;
never change an old one.
"""
import json
import lzma
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, Site, until

SAMPLES = sorted((ROOT / "tests/samples").iterdir())
TOPOLOGY = """
    node: sample
    streams:
      s: {key: /k, id: /n, retention: {keep: 36500d}}
      followed: {follow: followed.jsonl}
      large: {}
      out: {}
    routes:
      r: {from: s, serve: [WORKER, serve], to: out, limit: l, retry: {backoff: 1h, max_age: 36500d}}
      p: {from: s, pull: true, order: none, timeout: 36500d}
    limits: {l: {count: 1000, per: 1s}}
    jobs:
      j: {pins: {keep: [cat, keep]},
          exec: 'touch held; until [ -e go ]; do sleep 0.01; done; cp "$SPILLWAY_PINS/keep" seen',
          run_timeout: 36500d}
"""


def fill(site):
    """Leaves one of everything, and a crash."""
    (site.folder / "followed.jsonl").write_text("1\n2\n")
    (site.folder / "keep").write_text("pinned\n")
    site.write(TOPOLOGY).publish(
        [
            {"n": "done", "emit": ["é"]},
            {"n": "dead", "do": "rejected"},
            {"n": "retrying", "k": "a", "do": "fail", "times": 1},
            {"n": "behind", "k": "a"},
            "unreadable",
            {"n": "claimed", "do": "wait"},
        ],
        code=3,
    )
    site.publish([{"in a segment": "x" * 150_000}], stream="large")
    site.publish([{"n": "delayed"}], "--delay", "36500d")
    runtime = site.start()
    asking = site.background("job run", "j")
    site.reaches(done=1, dead=1, retrying=1, in_flight=1)
    until(lambda: (site.folder / "held").exists() and site.read("out") and len(site.read("followed")) == 2)
    site.call("next", "p")
    site.call("token")
    asking.stop()
    runtime.stop(signal.SIGKILL)


def check(site, sample):
    shown = json.loads((sample / "shown.json").read_text())
    (site.folder / "followed.jsonl").write_text("1\n2\n")
    site.write(TOPOLOGY)
    assert [site.read(), site.call("token").out] == shown[:2]
    assert all(before.items() <= now.items() for before, now in zip(shown[2], site.dead(), strict=True))
    assert site.stats()["streams"]["s"]["delayed"] == 1
    assert [json.loads(line) for line in site.read("large")] == [{"in a segment": "x" * 150_000}]
    assert "1 duplicate" in site.publish([{"n": "done"}]).out
    site.touch("go")
    (site.folder / "starts-retrying").write_text("x")
    site.start()
    site.call("hurry", "r")
    site.call("ack", "p", 1)
    site.reaches(done=4, dead=1, backlog=0, orphaned=1)
    site.reaches("j", done=1)
    assert [(line["n"], line["attempt"]) for line in site.trace() if line["key"]] == [
        ("retrying", 2),
        ("behind", 1),
    ]
    assert (site.text("seen"), site.read("out"), site.route("p")["done"]) == (
        "pinned\n",
        [json.dumps("é")],
        1,
    )


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_stored_data_folder_opens(site, sample):
    shutil.unpack_archive(sample / "data.tar.xz", site.data)
    check(site, sample)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_stored_database_opens(site, postgres, sample):
    site.database = postgres.new_database()
    dump = lzma.decompress((sample / "postgres.sql.xz").read_bytes())
    subprocess.run(
        [postgres.programs / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", site.database],
        input=dump,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    check(site, sample)


def store_sample(sample):
    sys.path.append(str(ROOT / "tools/bench"))
    from postgres_server import Postgres

    sample.mkdir()
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        site = Site(Path(folder))
        fill(site)
        (sample / "shown.json").write_text(
            json.dumps([site.read(), site.call("token").out, site.dead()], indent=1) + "\n"
        )
        site.call("backup", "copy")
        with tarfile.open(sample / "data.tar.xz", "w:xz") as archive:
            archive.add(site.folder / "copy", ".")
        site.database = server.url()
        site.write(TOPOLOGY).call("import")
        # That one names this host.
        server.sql("DELETE FROM spillway.bookmarks WHERE position('follow/' IN source) = 1")
        dump = server.call("pg_dump", "-O", "-n", "spillway", server.url())
        statements = "".join(
            line for line in dump.splitlines(True) if not line.startswith(("\\restrict", "\\unrestrict"))
        )
        (sample / "postgres.sql.xz").write_bytes(lzma.compress(statements.encode()))


if __name__ == "__main__":
    store_sample(ROOT / "tests/samples" / sys.argv[1])
