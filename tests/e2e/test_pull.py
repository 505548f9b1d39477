"""Consumers that Spillway does not start."""
import pytest

from harness import json_lines, numbered, outcomes, until


def take(site):
    """The delivery that one `next` hands out, if it does."""
    lines = json_lines(site.call("next", "r").out)
    assert lines[-1]["notice"] == "end"
    return next((line for line in lines if "delivery" in line), None)


def names(delivery):
    return [event["data"]["n"] for event in delivery["events"]]


def deliveries(process):
    return [line for line in process.lines() if "delivery" in line]


@pytest.mark.parametrize("running", [False, True])
def test_only_an_ack_moves_the_cursor(site, running):
    site.route_of("pull: true, batch: 2, order: strict").publish(numbered(3))
    running and site.start()
    first = take(site)
    assert (names(first), first["attempt"]) == ([0, 1], 1) and take(site) is None
    assert {"backlog": 3, "in_flight": 2}.items() <= site.route().items()
    assert "unknown" in site.call("ack", "r", 999, code=1).err
    site.call("ack", "r", first["delivery"])
    second = take(site)
    assert "already" in site.call("ack", "r", first["delivery"]).out
    assert names(second) == [2] and {"backlog": 1, "done": 2}.items() <= site.route().items()


def test_an_unacknowledged_batch_returns_then_splits_then_dies(site):
    site.route_of("pull: true, batch: 2, order: strict, timeout: 100ms, retry: {max_attempts: 2}")
    site.publish(numbered(2))
    consumer = site.background("next", "r", "--follow")
    site.reaches(dead=2)
    seen = [(d["delivery"], d["attempt"], names(d)) for d in deliveries(consumer)]
    assert seen == [(1, 1, [0, 1]), (1, 2, [0, 1]), (2, 1, [0]), (2, 2, [0]), (3, 1, [1]), (3, 2, [1])]
    assert [(d["reason"], outcomes(d)) for d in site.dead()] == [("attempts", ["timeout"] * 2)] * 2
    site.publish([{"n": "next"}])
    until(lambda: names(deliveries(consumer)[-1]) == ["next"])


def test_age_bounds_redelivery(site):
    site.route_of("pull: true, timeout: 100ms, retry: {max_attempts: 1000, max_age: 500ms}")
    site.publish(numbered(1))
    site.background("next", "r", "--follow")
    [letter] = until(site.dead)
    assert letter["reason"] == "age" and len(letter["attempts"]) <= 6


def test_only_handing_out_spends_and_a_late_ack_counts(site):
    site.route_of("pull: true, timeout: 50ms, retry: {max_attempts: 2}").publish(numbered(1))
    site.start()
    first = take(site)
    until(lambda: site.route()["lag_seconds"] > 0.6)
    site.call("ack", "r", first["delivery"])
    assert {"done": 1, "dead": 0}.items() <= site.route().items()


def test_fail_and_extend(site):
    site.route_of("pull: true, timeout: 500ms, dead_to: t, retry: {max_attempts: 2, backoff: 10ms}",
                  stream="{}\n  t: {}").publish(numbered(1))
    first = take(site)
    site.call("ack", "r", first["delivery"], "--extend", "1h")
    until(lambda: site.route()["lag_seconds"] > 1)
    assert take(site) is None
    site.call("ack", "r", first["delivery"], "--fail", "--error", "no good")
    second = until(lambda: take(site))
    assert second["attempt"] == 2
    site.call("ack", "r", second["delivery"], "--fail")
    assert json_lines(site.read("t")[0])[0]["attempts"][0]["error"] == "no good"


def test_keys_are_in_order_and_one_key_holds_no_other(site):
    site.route_of("pull: true", stream="{key: /k}")
    site.publish(numbered(3000, k="a") + [{"n": "b", "k": "b"}])
    first = take(site)
    assert (names(first), names(take(site)), take(site)) == ([0], ["b"], None)
    site.call("ack", "r", first["delivery"])
    assert names(take(site)) == [1]


def test_two_consumers_never_hold_the_same_delivery(site):
    site.route_of("pull: true, concurrency: 100")
    consumers = [site.background("next", "r", "--follow") for _ in range(2)]
    site.publish(numbered(100))
    until(lambda: sum(len(deliveries(c)) for c in consumers) >= 100)
    assert sorted(n for c in consumers for d in deliveries(c) for n in names(d)) == list(range(100))


def test_next_takes_in_the_followed_file_and_heals_its_cursor(site):
    site.route_of("pull: true, batch: 100", stream="{follow: in.jsonl, retention: {max_size: 40B}}")
    (site.folder / "in.jsonl").write_text('{"n":0}\n')
    site.call("ack", "r", take(site)["delivery"])
    (site.folder / "in.jsonl").write_text("".join(f'{{"n":{n}}}\n' for n in range(10)))
    notice, delivery, _ = json_lines(site.call("next", "r").out)
    assert notice["notice"] == "cursor_skipped" and "skipped 5 events" in notice["message"]
    assert names(delivery) == [6, 7, 8, 9]


@pytest.mark.data_folder
def test_a_held_stream_lock_wedges_nothing(site):
    site.route_of("pull: true", stream="{follow: in.jsonl}").publish(numbered(1))
    first = take(site)
    (site.folder / "in.jsonl").write_text('{"n":1}\n')
    with site.locked("streams/s.db"):
        timed = site.background("next", "r", "--follow", "--max-lifetime", "2s")
        signalled = site.background("next", "r", "--follow")
        until(lambda: signalled.lines())
        site.call("ack", "r", first["delivery"])
        signalled.terminate()
        assert (signalled.wait(3), timed.wait(6)) == (0, 0)
    assert (timed.lines()[-1]["reason"], signalled.lines()[-1]["reason"]) == ("max_lifetime", "signal")
    assert "locked" in timed.lines()[-1]["message"] and names(take(site)) == [1]


@pytest.mark.data_folder
def test_every_error_ends_with_a_notice(site):
    def last_reason(*arguments, code):
        return json_lines(site.call("next", *arguments, code=code).out)[-1]["reason"]

    site.route_of("pull: true", more="  own: {from: s, exec: ['true']}")
    assert last_reason("r", code=0) == "empty"
    assert {last_reason(*a, code=2) for a in (["own"], ["absent"], ["r", "--bogus"], [])} == {"error"}
    (site.data / "state.db").write_bytes(b"rubbish" * 1000)
    assert last_reason("r", code=1) == "error"
    site.write("nonsense: [")
    assert last_reason("r", code=2) == "error"
