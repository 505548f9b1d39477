"""Input as people really save it, and input past each limit."""
import json
import os
import resource

import pytest

from harness import PASS_ON, until

TOPOLOGY = """\
# Grüße, 世界
streams:
  s: {format: text, follow: "mes données/événements 1.txt"}

routes:
  r:
    from: s
    env: {GREETING: "здравствуй"}
    exec: |
      echo "$GREETING" \\
        "$(cat)" >> got
"""
SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n\n" + text + "\n \n",
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("way", SAVED)
def test_a_topology_and_a_followed_file_as_people_save_them(site, way):
    site.file.write_bytes(SAVED[way](TOPOLOGY).encode())
    followed = site.folder / "mes données/événements 1.txt"
    followed.parent.mkdir()
    followed.write_bytes(SAVED[way]("é\n日本\n").encode())
    if "line 2 of" in site.drain().err:
        assert way == "no last newline" and site.read() == ["é"]  # Text may be half written.
        with open(followed, "a") as file:
            file.write("\n")
        site.drain()
    assert sorted(site.text("got").splitlines()) == ["здравствуй é", "здравствуй 日本"]


def test_a_followed_json_file_needs_no_last_newline(site):
    site.route_of("exec: ['true']", "{follow: f}")
    for more in ('{"a":1}\n{"a":', "2}", "\r\nbad\n"):
        with open(site.folder / "f", "a") as file:
            file.write(more)
        site.drain(code=None)
        assert site.read() == ['{"a":1}', '{"a":2}'][: 1 if more.endswith(":") else 2]
    assert site.dead()[0]["error"].startswith("f:3:")


@pytest.mark.parametrize(
    "saved, cause",
    [
        (TOPOLOGY.encode("utf-16"), "UTF-16"),
        (TOPOLOGY.encode("utf-16-le"), "UTF-16"),
        (TOPOLOGY.replace("    from", "\tfrom").encode(), "tab"),
        (TOPOLOGY.replace("  s:", "\ts:").encode(), "tab"),
        (f"```yaml\n{TOPOLOGY}```".encode(), "Markdown"),
        (TOPOLOGY.replace("from: s", "from:\u00a0s").encode(), "no-break space"),
        ("streams: {s: {follow: é}}".encode("latin-1"), "UTF-8"),
    ],
)
def test_a_topology_of_the_wrong_form_gets_one_message(site, saved, cause):
    site.file.write_bytes(saved)
    said = site.call("check", code=2).err
    assert cause in said and len(said.splitlines()) == 1


@pytest.mark.parametrize(
    "saved, cause",
    [
        ('{"a":1}\n{"a":2}\n'.encode("utf-16"), "UTF-16"),
        (json.dumps([{"a": 1}, 2], indent=2).encode() + b"\n", "JSON array"),
    ],
)
def test_a_followed_file_of_the_wrong_form_gets_one_message(site, saved, cause):
    (site.folder / "f").write_bytes(saved)
    runtime = site.route_of("exec: ['true']", "{follow: f}").start()
    until(lambda: cause in runtime.log())
    assert runtime.stop() == 0 and runtime.log().count(cause) == 1
    assert site.read() == []


def test_numbers_pass_through_serve_and_output_digit_for_digit(site):
    site.script("child", PASS_ON)
    event = '{"big":123456789012345678901234567890,"exact":0.10000000000000000001,"far":1.10e400}'
    site.route_of("serve: [./child], to: out", "{}\n  out: {}").publish([event])
    site.drain()
    assert site.read("out") == [event]


def capped():
    if "SPILLWAY_SANITIZED" not in os.environ:
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))


def aliases():
    levels = [f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(12)]
    return "\n".join(["x-0: &a0 text", *levels])


def routes(count):
    return "streams: {s: {}}\nroutes:\n" + "".join(f"  r{n}: {{from: s, pull: true}}\n" for n in range(count))


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: "# " + "x" * (5 << 20), "4MiB"),
        (aliases, "alias"),
        (lambda: "x-deep: " + "[" * 100_000, "nested"),
        (lambda: routes(10_001), "10000"),
        (lambda: "streams: {s: {}}\nroutes: {r: {from: s, exec: [x], concurrency: 4097}}", "4096"),
    ],
)
def test_a_topology_past_a_limit_is_refused_quickly(site, make, cause):
    site.file.write_text(make())
    assert cause in site.call("check", code=2, preexec_fn=capped).err


def test_a_topology_just_inside_its_limits_is_read(site):
    site.file.write_text(routes(9_999))
    site.call("check", preexec_fn=capped)


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: b'"' + b"x" * (500 << 20) + b'"', "max_event_size"),
        (lambda: b"[" * 1_000_000 + b"]" * 1_000_000, "nested"),
        (lambda: json.dumps({"k": "x" * 1025}).encode(), "1024 bytes"),
    ],
)
def test_an_event_past_a_limit_is_set_aside_and_the_next_goes_in(site, make, cause):
    site.route_of("exec: ['true']", "{key: /k}")
    assert cause in site.call("publish", "s", stdin=b"1\n" + make() + b"\n2\n", code=3, preexec_fn=capped).err
    assert site.read() == ["1", "2"]


def test_endless_output_fails_its_attempt(site):
    site.route_of("exec: ['yes', '1'], to: out, retry: {max_attempts: 1}", "{}\n  out: {}").publish(["1"])
    site.call("run", "--until-idle", code=3, preexec_fn=capped)
    assert "16MiB" in site.dead()[0]["error"] and site.read("out") == []
