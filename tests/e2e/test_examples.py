"""The examples in configs/ do what they say."""
import http.server
import json
import shutil
import subprocess
import threading

import jsonschema
import pytest
import yaml

from harness import BIN, ROOT, Mock, json_lines, until


def example(site, name):
    shutil.copytree(ROOT / "configs" / name, site.folder, dirs_exist_ok=True)
    return site


def test_the_demo(tmp_path):
    demo = subprocess.run([ROOT / "configs/demo/run.sh", BIN, tmp_path], capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert len(list((tmp_path / "archive").iterdir())) == 40
    assert " age " in demo.stdout and " orphans " in demo.stdout


def test_workers_in_three_languages(site):
    example(site, "workers").publish([{"text": 'one "two" \\three'}, {}], stream="texts")
    site.drain(code=3)
    assert json_lines("\n".join(site.read("counts"))) == [{"words": 3}] * 3
    assert [(d["route"], d["reason"]) for d in site.dead()] == [
        (route, "rejected") for route in ("node", "python", "shell")]


def test_init_writes_a_starter_that_runs(site):
    init = [BIN / "spillway", "init", site.folder]
    subprocess.run(init, check=True)
    site.publish([{"name": "world"}], stream="events")
    assert "Hello, world" in site.drain().err and site.read("results") == ['{"greeted": "events:1"}']
    assert subprocess.run(init).returncode == 1


def test_webhooks_keep_customers_apart(site):
    received = []
    release = threading.Event()

    class Endpoint(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/hangs":
                release.wait()
            received.append((self.path, body["n"]))
            self.send_response({"/fails": 500, "/moved": 301}.get(self.path, 204))
            self.send_header("Location", "/fine")
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        example(site, "webhooks").publish(
            [{"id": f"{name}{n}", "customer": name, "body": {"n": n},
              "url": f"http://127.0.0.1:{server.server_port}/{name}"}
             for name in ("hangs", "fails", "moved", "fine") for n in range(40)], stream="hooks")
        site.start()
        site.reaches("deliver", done=40)
        assert [n for path, n in received if path == "/fine"] == list(range(40))
        assert {n for path, n in received if path != "/fine"} == {0}
        release.set()
        site.reaches("deliver", done=80)
        server.shutdown()


def test_sync_with_rclone(site, monkeypatch):
    monkeypatch.setenv("SOURCE", str(site.folder / "source"))
    names = ["a b.txt", "-rf", "deep/é.txt"]
    (site.folder / "source/deep").mkdir(parents=True)
    for name in names:
        (site.folder / "source" / name).write_text(name)
    (site.folder / "changes.log").write_text("\n".join(names + ["missing", "../secret"]) + "\n")
    example(site, "sync").drain(code=3)
    assert [site.text("mirror/" + name) for name in names] == names
    assert [(d["data"], d["reason"]) for d in site.dead()] == [
        ("missing", "rejected"), ("../secret", "rejected")]


def test_ranges(site):
    example(site, "ranges").publish([{"first": 1, "last": 20_500}] * 2, stream="backfills")
    site.drain()
    site.publish([{"first": 1, "last": 22_000}], stream="backfills")
    site.drain()
    fetched = [int(n) for path in (site.folder / "fetched").iterdir() for n in path.read_text().split()]
    assert sorted(fetched) == list(range(1, 22_001)) and site.route("fetch")["done"] == 23


def test_api_batch(site, monkeypatch):
    monkeypatch.setenv("API", Mock(site).url)
    names = [f"v{n:06}" for n in range(60)]
    example(site, "api-batch").publish(names + ["un known"], stream="names")
    site.drain(code=3)
    assert sorted(json.loads(line)["tag"] for line in site.read("answers")) == names
    assert "does not know un known" in until(site.dead)[0]["error"]


def test_the_json_schema_takes_the_examples_and_the_docs_name_every_key():
    schema = json.loads(subprocess.check_output([BIN / "spillway", "schema"]))
    jsonschema.Draft7Validator.check_schema(schema)
    for path in (ROOT / "configs").rglob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    for wrong in ({"timeout": 600}, {"concurency": 2}, {"order": "fifo"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"routes": {"r": wrong}}, schema)

    def keys(part):
        for name, below in part.get("properties", {}).items() if isinstance(part, dict) else ():
            yield from (name, *keys(below), *keys(below.get("additionalProperties")))

    reference = (ROOT / "docs/topology.md").read_text()
    assert [key for key in keys(schema) if f"{key}`" not in reference] == []
