"""Files that another program appends to and rotates."""
import gzip
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from harness import opened_by, until

FOLLOW = "streams: {s: {follow: logs/events.jsonl, max_event_size: 1KiB}}"


class Log:
    def __init__(self, site):
        self.site = site.write(FOLLOW)
        self.path = site.folder / "logs/events.jsonl"
        self.last = 0

    def write(self, text):
        self.path.parent.mkdir(exist_ok=True)
        with open(self.path, "a") as file:
            file.write(text)

    def add(self, count):
        self.write("".join(f"{self.last + n + 1}\n" for n in range(count)))
        self.last += count

    def rotation(self, number):
        return self.path.with_name(f"events.jsonl.{number}")

    def shift(self):
        for number in range(8, 0, -1):
            if self.rotation(number).exists():
                self.rotation(number).rename(self.rotation(number + 1))

    def rotate(self, how):
        self.shift()
        if how == "rename":
            self.path.rename(self.rotation(1))
        else:
            shutil.copy(self.path, self.rotation(1))
            self.path.write_text("")

    def logrotate(self, how=""):
        self.path.parent.chmod(0o755)
        config = self.site.folder / "logrotate.conf"
        config.write_text(f'"{self.path}" {{\n rotate 1000\n create\n {how}\n}}\n')
        config.chmod(0o644)
        program = shutil.which("logrotate") or "/usr/sbin/logrotate"
        subprocess.run([program, "-f", "-s", "state", config], cwd=self.site.folder, check=True)

    def is_all_in(self):
        return self.site.read() == [str(n + 1) for n in range(self.last)]


@pytest.fixture
def log(site):
    return Log(site)


def test_a_file_may_come_later(site, log):
    site.start()
    log.add(3)
    until(log.is_all_in)


@pytest.mark.parametrize("how", ["rename", "copy"])
@pytest.mark.parametrize("running", [True, False])
def test_rotation_loses_and_repeats_nothing(site, log, how, running):
    log.add(5)
    site.start() if running else site.drain()
    until(log.is_all_in)
    for _ in range(2):
        for count in (3, 40, 2):
            log.add(count)
            log.rotate(how)
        log.add(50)
        running or site.drain()
        until(log.is_all_in)
    assert site.notices("follow_gap") == []


def test_a_line_read_between_a_copy_and_its_truncation_repeats_nothing(site, log):
    site.start()
    for _ in range(3):
        log.add(5)
        until(log.is_all_in)
        before = log.path.read_text()
        log.shift()
        log.rotation(1).write_text(before)
        log.add(1)
        until(log.is_all_in)
        log.path.write_text("")
        log.add(1)
        until(log.is_all_in)
        log.rotate("copy")


def test_a_new_file_that_is_copied_away_before_its_first_line_is_read(site, log):
    log.add(1)
    runtime = site.start()
    until(log.is_all_in)
    log.rotate("copy")
    log.write("2")
    until(lambda: {str(log.path), str(log.rotation(1))} <= set(opened_by(runtime.pid)))
    runtime.send_signal(signal.SIGSTOP)
    log.write("\n")
    log.last = 2
    log.rotate("copy")
    log.add(2)
    runtime.send_signal(signal.SIGCONT)
    until(log.is_all_in)


def test_rotations_from_before_the_first_look_are_left(site, log):
    log.write("0\n")
    log.rotate("rename")
    log.add(2)
    site.drain()
    assert log.is_all_in()


def test_late_lines_in_a_renamed_file_are_taken(site, log):
    log.add(1)
    site.start()
    until(log.is_all_in)
    with open(log.path, "a") as old:
        log.rotate("rename")
        log.add(1)
        until(log.is_all_in)
        old.write("3\n")
    until(lambda: site.read() == ["1", "2", "3"])


def test_a_file_rewritten_on_the_same_inode_is_read_from_its_start_with_a_notice(site, log):
    log.add(5)
    site.drain()
    log.path.write_text("")
    log.add(50)
    site.drain()
    assert log.is_all_in() and "after line 5" in site.notices("follow_gap")[0]


@pytest.mark.parametrize("name, content", [("1.xz", b"packed"), ("1.gz", gzip.compress(b"99\n")[:-9])])
def test_a_rotation_that_cannot_be_unpacked_is_reported(site, log, name, content):
    log.add(1)
    site.drain()
    log.rotate("rename")
    log.rotation(1).rename(log.rotation(2))
    log.rotation(name).write_bytes(content)
    log.add(1)
    site.drain()
    assert log.is_all_in() and f"events.jsonl.{name}" in site.notices("follow_gap")[0]


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize(
    "how", ["compress", "compress\n delaycompress", "compress\n copytruncate", "extension .jsonl"]
)
def test_rotations_may_be_compressed_or_keep_their_extension(site, log, how, running):
    log.add(5)
    log.path.with_name("events-7.jsonl").write_text("")
    site.start() if running else site.drain()
    until(log.is_all_in)
    for _ in range(3):
        for count in (3, 4000, 2):
            log.add(count)
            with open(log.path.with_name("events-7.jsonl"), "a") as other:
                other.write('"of another log"\n')
            log.logrotate(how)
        log.add(50)
        running or site.drain()
        until(log.is_all_in)
    assert site.notices("follow_gap") == []


@pytest.mark.parametrize("running", [True, False])
def test_a_rotation_that_gets_a_new_time_as_it_is_compressed_is_not_read_again(site, log, running):
    if running:
        log.write("")
        site.start()
    for number in (1, 2):
        log.add(3)
        running or site.drain()
        until(log.is_all_in)
        log.path.rename(log.rotation(f"2027010{number}"))
    older = log.rotation("20270101")
    log.rotation("20270101.gz").write_bytes(gzip.compress(older.read_bytes()))
    older.unlink()
    log.add(2)
    running or site.drain()
    until(log.is_all_in)


@pytest.mark.parametrize("names", [("20270101", "20270102"), ("2", "1")])
def test_a_late_compression_hides_no_later_rotation(site, log, names):
    log.add(2)
    site.drain()
    for name in names:
        log.add(3)
        log.path.rename(log.rotation(name))
    log.rotation(names[0] + ".gz").write_bytes(gzip.compress(log.rotation(names[0]).read_bytes()))
    log.rotation(names[0]).unlink()
    os.utime(log.rotation(names[0] + ".gz"), (time.time() + 60,) * 2)
    log.add(2)
    site.drain()
    assert log.is_all_in() and site.notices("follow_gap") == []


def test_a_dated_rotation_is_not_taken_for_a_numbered_neighbour(site, log):
    log.add(2)
    site.drain()
    for day in (1, 2):
        log.add(3)
        log.path.rename(log.path.with_name(f"events-2027010{day}.jsonl"))
    log.path.with_name("events-7.jsonl").write_text('"of another log"\n')
    log.add(2)
    site.drain()
    assert log.is_all_in()


def test_a_compressed_file_cannot_itself_be_followed(site):
    (site.folder / "events.gz").write_bytes(gzip.compress(b"1\n"))
    runtime = site.write("streams: {s: {follow: events.gz}}").start()
    until(lambda: "events.gz: it is compressed" in runtime.log())
    assert site.read() == []


def test_half_a_line_then_a_restart_then_the_rest_is_one_event(site, log):
    log.write('1\n{"half":')
    site.drain()
    log.write(" true}\n")
    site.drain()
    assert site.read() == ["1", '{"half": true}']


def test_bad_lines_become_dead_letters_with_their_place(site, log):
    log.write('\ufeff1\r\nnonsense\n\n"' + "x" * 5000 + '"\n2\n')
    site.drain(code=3)
    first, second = (letter["error"] for letter in site.dead())
    assert "line 2, byte 6" in first and "line 4, byte 16" in second and "max_event_size" in second
    assert site.read() == ["1", "2"]


WRITER = """
import contextlib, os, sys, time
for start in range(1, 1_000_001, 500):
    with contextlib.suppress(FileNotFoundError):  # Between a rename and the next file, keep the old.
        file = open(os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND), "a")
    file.write("".join(f"{n}\\n" for n in range(start, start + 500)))
    file.flush()
    time.sleep(0.002)
"""


def test_a_million_lines_through_logrotate_and_kills(site, log):
    log.write("")
    site.drain()
    writer = site.spawn([sys.executable, "-c", WRITER, log.path])
    chance = random.Random(2)
    kills = 0
    while writer.poll() is None:
        runtime = site.background("run")
        for _ in range(chance.randrange(1, 4)):
            log.logrotate()
            size = log.path.stat().st_size + chance.randrange(100_000)
            until(lambda: log.path.stat().st_size >= size or writer.poll() is not None)
        runtime.stop(signal.SIGKILL)
        kills += 1
    assert writer.returncode == 0
    site.drain()
    lines = [0, *map(int, site.read()), 1_000_001]
    assert [(a, b) for a, b in zip(lines, lines[1:]) if b != a + 1] == []
    assert kills > 5 and site.notices("follow_gap") == []
