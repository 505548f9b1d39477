"""Checks that includes go one way, that CAF stays in actors/, and that the core stays pure."""
import re
import sys
from pathlib import Path
from typing import Iterator

# Each may include itself and those before it.
LAYERS = ["spillway", "text", "core", "system", "topology", "store", "ingest", "driver", "process",
          "keeper", "worker", "jobs", "inspect", "actors", "common", "tools"]
IMPURE = re.compile(r"<(thread|mutex|atomic|future|fstream|iostream|ctime|\w+\.h|sys/.*)>|_clock::now")


def layer_of(path: Path) -> str:
    if path.parts[0] == "runtime":
        return "spillway" if path.parts[1] == "include" else path.parts[1]
    return path.parts[0]


def faults_of(layer: str, line: str) -> Iterator[str]:
    if own := re.match(r'#include "(\w+)/', line):
        if LAYERS.index(own[1]) > LAYERS.index(layer):
            yield f"{layer} may not include {own[1]}"
        if layer == "tools" and own[1] == "actors":
            yield "tools reach the actors through spillway/runtime.hpp"
    if line.startswith("#include <caf/") and layer != "actors":
        yield "CAF stays in actors/"
    if layer == "spillway" and re.match(r"#include <.*[./]", line):
        yield "public headers use the standard library alone"
    if layer == "core" and IMPURE.search(line):
        yield "the core has no I/O, no clock and no threads"


def main() -> int:
    faults = [f"{path}:{number}: {fault}"
              for top in ("runtime", "actors", "tools") for path in Path(top).rglob("*.[ch]pp")
              for number, line in enumerate(path.read_text().splitlines(), 1)
              for fault in faults_of(layer_of(path), line)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
