"""A small stand-in for a container registry, with a quota. It answers 429 past it.

Usage: mock_registry.py [--tags N] [--count N] [--per SECONDS] [--port N]
It listens on loopback, and prints its address.
"""
import argparse
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlparse

DAY = 86400


class Registry:
    def __init__(self, tags: int, count: int, per: float) -> None:
        self.tags = {
            f"v{n:06}": {"tag": f"v{n:06}", "kind": "release" if n % 10 == 0 else "build",
                         "pushed": int(time.time()) - (tags - n) * DAY // 2}
            for n in range(tags)}
        self.count, self.per = count, per
        self.deletes: list[float] = []
        self.refused = 0

    def answer(self, method: str, url: str) -> tuple[int, Any]:
        parts = urlparse(url)
        query = {name: values[0] for name, values in parse_qs(parts.query).items()}
        name = parts.path.removeprefix("/tags/")
        if parts.path == "/stats":
            return 200, {"tags": len(self.tags), "deletes": self.deletes, "refused": self.refused}
        if parts.path == "/deployed":
            return 200, ["v000001", "v000002"]
        if parts.path == "/tags":
            later = [tag for key, tag in self.tags.items() if key > query.get("after", "")]
            return 200, later[:int(query["limit"])]
        if method == "GET":
            return (200, self.tags[name]) if name in self.tags else (404, "no such tag")
        now = time.monotonic()
        if len(self.deletes) >= self.count and now - self.deletes[-self.count] < self.per:
            self.refused += 1
            return 429, "over quota"
        self.deletes.append(now)
        return (200, "deleted") if self.tags.pop(name, None) else (404, "no such tag")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tags", type=int, default=200)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--per", type=float, default=1)
    parser.add_argument("--port", type=int, default=0)
    options = parser.parse_args()
    registry = Registry(options.tags, options.count, options.per)
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            with lock:
                status, answer = registry.answer(self.command, self.path)
                body = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_DELETE = do_GET

        def log_message(self, format: str, *args: Any) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", options.port), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
