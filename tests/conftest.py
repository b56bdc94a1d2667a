import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test can reach a real registry."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CPM_REGISTRY", raising=False)
    monkeypatch.delenv("CPM_DEBUG", raising=False)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("CPM_TEST_DATA", "unset"))
    assert folder.is_dir(), "Set CPM_TEST_DATA to the folder of public data sets (see docs/development.md)."
    return folder


@pytest.fixture
def page():
    """A Chromium tab that fails the test on a script error or a request to anywhere but a file."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Install Chromium."
    problems = []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program).new_page()
        tab.on("pageerror", problems.append)
        tab.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        yield tab
    assert not problems
