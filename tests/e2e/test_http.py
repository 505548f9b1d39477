"""Tokens, publishing, metrics and the dashboard."""
import concurrent.futures
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness import json_lines, until

HTTP = "http: 127.0.0.1:0"


class Client:
    def __init__(self, site):
        self.url = site.serve()
        self.port = int(self.url.rpartition(":")[2])
        self.token = site.call("token").out.strip()

    def ask(self, path, body=None, token=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["Authorization"] = f"Bearer {self.token if token is None else token}"
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)


def test_everything_but_health_needs_the_right_token(site, monkeypatch):
    monkeypatch.setenv("SECRET", "a-publishing-secret")
    site.route_of("exec: ['true'], env: {A: '${SECRET}'}", more=HTTP + "\npublish_token: ${SECRET}")
    client = Client(site)
    assert client.ask("/healthz", token="") == (200, "ok\n")
    for path, body in [("/", None), ("/metrics", None), ("/api/stats", None), ("/api/dead/r", None),
                       ("/api/why/r", None), ("/api/drop/r/s:1", ""), ("/absent", None)]:
        assert {client.ask(path, body, token)[0] for token in ("", "x", client.token * 2)} == {401}
        assert client.ask(path, body, "a-publishing-secret")[0] in (401, 403)
        assert client.ask(path, body)[0] in (200, 404)
    assert [client.ask("/streams/s", "1", token)[0] for token in ("", "a-publishing-secret")] == [401, 200]
    shown = site.processes[0].log() + client.ask("/api/stats")[1] + client.ask("/metrics")[1]
    assert client.token not in shown and "secret" not in shown
    assert site.data.stat().st_mode & 0o077 == 0
    site.processes[0].stop()
    assert Client(site).token == client.token
    assert client.token != site.call("token", "--new").out.strip() == site.call("token").out.strip()


def test_publishing_answers_once_durable(site):
    client = Client(site.route_of("pull: true", stream="{max_event_size: 1KiB}", more=HTTP))
    labelled = {"Spillway_Key": "k", "Spillway_Id": "a"}
    assert json.loads(client.ask("/streams/s", '{\n"a": 1}', **labelled)[1])["event"] == "s:1"
    assert json.loads(client.ask("/streams/s", "2", **labelled)[1])["duplicates"] == 1
    lines = {"Content_Type": "application/x-ndjson"}
    assert "body:2" in client.ask("/streams/s", "3\n{\n", **lines)[1]
    assert client.ask("/streams/s", iter([b"3\r\n", b"4"]), **lines)[0] == 200
    assert client.ask("/streams/s", "5", Spillway_Delay="1h")[0] == 200
    refused = [("/streams/s", "{"), ("/streams/s", "1" * 2000), ("/streams/absent", "1"), ("/streams/s",)]
    assert [client.ask(*request)[0] for request in refused] == [400, 413, 404, 405]

    def send(n):
        return json.loads(client.ask("/streams/s", str(n), Spillway_Id=str(n % 150))[1])["event"]

    with concurrent.futures.ThreadPoolExecutor(32) as pool:
        answers = dict(zip(pool.map(send, range(200)), range(200)))
    site.processes[0].stop(signal.SIGKILL)
    stored = json_lines(site.call("read", "s", "--json").out)
    assert [(e["key"], e["data"]) for e in stored[:3]] == [("k", {"a": 1}), (None, 3), (None, 4)]
    assert len(stored) == 153 and all(answers[e["event"]] == e["data"] for e in stored[3:])


@pytest.mark.data_folder
def test_a_locked_stream_is_a_503_and_holds_up_no_other(site):
    client = Client(site.route_of("pull: true", stream="{}\n  t: {}", more=HTTP))
    client.ask("/streams/s", "1")
    with site.locked("streams/s.db"), concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.ask, "/streams/s", "2")
        assert client.ask("/streams/t", "1")[0] == 200 and not waiting.done()
        assert waiting.result()[0] == 503
    assert site.read() == ["1"]


def test_headers_and_slow_clients_are_bounded(site):
    client = Client(site.route_of("pull: true", more=HTTP))
    assert client.ask("/metrics", Padding="x" * 20_000)[0] == 431
    with client.connect() as rubbish:
        rubbish.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert rubbish.recv(99).startswith(b"HTTP/1.1 400")
    slow = [client.connect() for _ in range(600)]
    slow[-1].sendall(b"GET /metrics HTTP/1.1\r\n")
    assert client.ask("/streams/s", "1")[0] == 200
    assert slow[-1].recv(99) == b""
    for connection in slow:
        connection.close()


def test_a_port_that_is_taken_is_a_clear_error(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        site.route_of("pull: true", more=f"http: 127.0.0.1:{taken.getsockname()[1]}")
        assert "cannot listen on 127.0.0.1" in site.call("run", code=1).err


def test_metrics_pass_promtool(site):
    site.route_of("exec: ['true'], limit: l",
                  more=HTTP + "\nlimits: {l: {concurrency: 1}}\njobs: {j: {exec: ['true']}}").publish([{}])
    client = Client(site)
    site.reaches(done=1)
    metrics = client.ask("/metrics")[1]
    assert 'spillway_route_done_total{route="r"} 1\n' in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-background-networking disable-component-update disable-sync"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument("--" + flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as chrome:
        yield chrome


def test_the_dashboard(site, browser):
    def text(selector):
        return browser.execute_script("return document.querySelector(arguments[0]).textContent", selector)

    def click(selector):
        until(lambda: browser.find_elements(By.CSS_SELECTOR, selector))[0].click()

    markup = "<img src=x onerror=document.title='owned'></script>"
    site.route_of("exec: [WORKER, exec], to: t, retry: {max_attempts: 1}", stream="{}\n  t: {}", more=HTTP)
    site.publish([{"n": markup, "do": "fail"}, {"n": "once", "do": "fail", "times": 1, "big": 10**25}])
    client = Client(site)
    site.reaches(dead=2)
    browser.get(client.url)
    for token, status in (("wrong", "not the token"), (client.token, "pid")):
        browser.find_element(By.ID, "token").clear()
        browser.find_element(By.ID, "token").send_keys(token + "\n")
        until(lambda: status in text("#status"))

    until(lambda: markup in text("#dead") and str(10**25) in text("#dead"))
    assert len(browser.find_elements(By.CSS_SELECTOR, "#graph g")) == 3
    assert "worker-1" in text("#actors") and "dead_letter" in text("#notices")
    assert browser.find_elements(By.CSS_SELECTOR, "#throughput polyline, #lag polyline")
    assert not browser.find_elements(By.TAG_NAME, "img") and browser.title == "Spillway"
    route_button = browser.find_element(By.CSS_SELECTOR, "#routes button")
    counts = text("#routes")
    click(".letter:nth-child(2) .retry")
    site.reaches(done=1)
    until(lambda: "once" not in text("#dead"))
    click(".letter .drop")
    browser.switch_to.alert.accept()
    site.reaches(dead=0, dropped=1)
    until(lambda: text("#routes") != counts)
    route_button.click()  # It outlives the counts beside it.
    until(lambda: "no backlog" in text("#why"))

    background = "return getComputedStyle(document.body).backgroundColor"
    before = browser.execute_script(background)
    click("#theme")
    assert browser.execute_script(background) != before
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert fetched and all(url.startswith(client.url) for url in fetched)
    assert [entry for entry in browser.get_log("browser") if "401" not in entry["message"]] == []
