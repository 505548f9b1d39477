"""The Debian package, unpacked outside the checkout and run by an unprivileged user."""
import os
import subprocess
import tempfile
from pathlib import Path

from harness import BIN

NOBODY = 65534


def test_the_package_does_the_main_job():
    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(scratch), Path(scratch) / "home"
        subprocess.run(["cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", root], check=True)
        [package] = root.glob("spillway_*.deb")
        subprocess.run(["dpkg", "-x", package, root], check=True)
        assert "libcaf-core" in subprocess.check_output(["dpkg", "-f", package, "Depends"], text=True)
        assert "Type=notify" in (root / "usr/lib/systemd/system/spillway.service").read_text()
        root.chmod(0o755)
        home.mkdir()
        home.chmod(0o777)
        unprivileged = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

        def shell(script, **user):
            return subprocess.check_output(["sh", "-ec", script], cwd=home, text=True, **user,
                                           env={"PATH": f"{root}/usr/bin:/usr/bin:/bin"})

        publish = """echo '{"name": "world"}' | spillway publish topology.yaml events"""
        shell("spillway init; spillway run topology.yaml --until-idle", **unprivileged)
        shell(publish)  # As root, this must leave no file that the user cannot open.
        shell(f"{publish}; spillway run topology.yaml --until-idle", **unprivileged)
        assert shell("spillway read topology.yaml results | wc -l", **unprivileged) == "2\n"
        assert "--until-idle" in shell(f"man -l {root}/usr/share/man/man1/spillway.1.gz")
        assert "--why" in shell(f"man -l {root}/usr/share/man/man1/actor-stats.1.gz")
        assert shell("spillway --version").startswith("spillway 0.")
