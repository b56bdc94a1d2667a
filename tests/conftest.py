import os
import shutil
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa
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
    for name in ("CPM_DEBUG", "CPM_USER", "CPM_KEY", "CPM_KEY_PASSPHRASE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("CPM_TEST_DATA", "unset"))
    assert folder.is_dir(), "Set CPM_TEST_DATA to the folder of public data sets (see docs/development.md)."
    return folder


@pytest.fixture
def postgresql():
    """The URL of an empty database."""
    server = os.environ.get("CPM_TEST_POSTGRESQL")
    assert server, "Set CPM_TEST_POSTGRESQL to a server on which tests may create databases (see docs/development.md)."
    url, name = sa.make_url(server).set(drivername="postgresql+psycopg"), f"test_{uuid.uuid4().hex}"
    with sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(drivername="postgresql", database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.external)])
def registry(request, monkeypatch, tmp_path, own_folder):
    """Makes an empty registry of each kind the default one."""
    url = request.getfixturevalue("postgresql") if request.param == "postgresql" else f"sqlite:///{tmp_path}/own.db"
    monkeypatch.setenv("CPM_REGISTRY", url)
    return url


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
