"""The library, used from outside the checkout."""
import shutil
import subprocess

from harness import BIN, ROOT


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def build_and_run_the_example(folder, setting):
    example = shutil.copytree(ROOT / "configs/embed", folder / "example")
    run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", setting, cwd=example)
    run("cmake", "--build", "build", "--parallel", "2", cwd=example)
    assert run("build/orders", cwd=example) == "orders:2: the order has no customer\n"
    assert (example / "receipts.txt").read_text() == "charged acme for orders:1\n"


def test_find_package_in_an_installation_that_was_moved(tmp_path):
    run("cmake", "--install", BIN.parent, "--prefix", tmp_path / "first", cwd=tmp_path)
    prefix = (tmp_path / "first").rename(tmp_path / "prefix")
    for header in (prefix / "include").rglob("*.hpp"):
        included = [line for line in header.read_text().splitlines() if line.startswith("#include")]
        assert all('"spillway/' in line or "." not in line for line in included)
    build_and_run_the_example(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_fetch_content_from_a_git_url(tmp_path):
    source = tmp_path / "source"
    for folder in ("actors", "runtime", "tools"):
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copy(ROOT / "CMakeLists.txt", source)
    run("git", "init", "-q", "-b", "main", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", ".", cwd=source)
    build_and_run_the_example(tmp_path, f"-DSPILLWAY_URL=file://{source}")
