"""What the tests of many nodes have in common."""
import json
import os
from collections import defaultdict

from harness import until

SERVE = "serve: [WORKER, serve]"


def start_node(site, name, **environment):
    return site.start("--node", name, env={**os.environ, "NODE": name, **environment})


def start_three(site):
    return {name: start_node(site, name) for name in "abc"}


def lead_of(site, route="r"):
    return until(lambda: next((name for name, node in site.stats()["nodes"].items()
                               if route in node["leads"]), None))


def keyed(count, keys, **fields):
    return [{"n": n, "k": f"k{n % keys}", "emit": [{"n": n, "k": f"k{n % keys}"}], **fields}
            for n in range(count)]


def assert_output_is_once_and_in_order(site, count):
    until(lambda: site.stats()["streams"]["out"]["last"] >= count)
    by_key = defaultdict(list)
    for event in map(json.loads, site.read("out")):
        by_key[event["k"]].append(event["n"])
    assert sorted(n for numbers in by_key.values() for n in numbers) == list(range(count))
    assert all(numbers == sorted(numbers) for numbers in by_key.values())


def assert_keys_started_in_order(site):
    by_key = defaultdict(list)
    for line in site.trace():
        by_key[line["key"]].append(line["n"])
    assert all(numbers == sorted(numbers) for numbers in by_key.values())
