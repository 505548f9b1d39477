import pytest

from harness import Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    folder = tmp_path / "a site é"
    folder.mkdir()
    made = Site(folder)
    yield made
    made.close()
