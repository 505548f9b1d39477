import sys

import pytest

from harness import ROOT, Site

sys.path.append(str(ROOT / "tools/bench"))
from postgres_server import Postgres  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="give each site a database")


def pytest_configure(config):
    config.addinivalue_line("markers", "data_folder: it is about the files of a data folder")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        items[:] = [item for item in items if not item.get_closest_marker("data_folder")]


@pytest.fixture(scope="session")
def postgres():
    # Spillway must be durable whatever the server's default is.
    with Postgres(synchronous_commit="off") as server:
        yield server


@pytest.fixture
def site(tmp_path, monkeypatch, request):
    monkeypatch.setenv("no_proxy", "*")
    folder = tmp_path / "a site é"
    folder.mkdir()
    made = Site(folder)
    if request.config.getoption("--postgres"):
        made.database = request.getfixturevalue("postgres").new_database()
    yield made
    made.close()
