"""The pin, the list and the worker of the clean-up: registry.py deployed|list|delete."""
import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def call(path: str, method: str = "GET") -> Any:
    with urlopen(Request(os.environ["REGISTRY"] + path, method=method)) as response:
        return json.load(response)


def list_page() -> None:
    after = json.loads(os.environ["SPILLWAY_AFTER"] or "{}").get("tag", "")
    for tag in call(f"/tags?after={after}&limit={os.environ['SPILLWAY_PAGE']}"):
        print(json.dumps(tag))


def delete_if_old(name: str, cutoff: int, keep: set[str]) -> dict[str, str]:
    try:
        # The tag may have been pushed again since it was listed, so look once more.
        if name not in keep and call(f"/tags/{name}")["pushed"] < cutoff:
            call(f"/tags/{name}", "DELETE")
    except HTTPError as error:
        if error.code == 429:
            return {"status": "throttled", "after": "1s"}
        if error.code != 404:
            return {"status": "failed", "error": str(error)}
    except OSError as error:
        return {"status": "failed", "error": str(error)}
    return {"status": "done"}


def serve() -> None:
    pins = Path(os.environ["SPILLWAY_PINS"])
    cutoff = int((pins / "cutoff").read_text())
    keep = set((pins / "keep").read_text().split())
    for line in sys.stdin:
        request = json.loads(line)
        reply = delete_if_old(request["data"]["tag"], cutoff, keep)
        print(json.dumps({"id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "deployed":
        print("\n".join(call("/deployed")))
    elif sys.argv[1] == "list":
        list_page()
    else:
        serve()
