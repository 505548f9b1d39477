"""The examples in configs/ do what they say."""
import shutil
import subprocess

from harness import BIN, ROOT, json_lines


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
