import hashlib
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from helpers import ROLES, cpm, cpm_json, model_with, reference_model, rows

import cpmregistry
from cpmregistry import CpmError


def sql(statement, path="cpm-registry.db"):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_versions_are_identified_by_their_content():
    first = cpm_json("register", "saps-3", "--name", "icu")
    canonical = json.dumps(first["model"], sort_keys=True, separators=(",", ":"))
    assert (first["version"], first["status"]) == (1, "candidate")
    assert first["sha256"] == hashlib.sha256(canonical.encode()).hexdigest()
    Path("copy.json").write_text(canonical)  # other order, other format
    assert cpm_json("register", "copy.json", "--name", "icu")["version"] == 1
    assert cpm_json("register", "saps-ii", "--name", "icu")["version"] == 2
    assert [version["version"] for version in cpm_json("list")["versions"]] == [1, 2]
    assert cpmregistry.load_model("icu@1") == cpmregistry.load_model("saps-3")
    assert any('"title": "SAPS 3"' in content for (content,) in sql("SELECT content FROM documents"))


def test_an_updated_file_brings_its_lineage_with_it():
    cpmregistry.register(reference_model("A"), "audit")
    cpmregistry.update("audit@1", rows("update"), strategy="refit", **ROLES).save("new.yaml")
    cpmregistry.register("new.yaml", "audit", rows("validate"), **ROLES)
    shown = cpm_json("show", "audit@2")
    assert (shown["parent"], shown["strategy"], shown["data"]["patients"]) == (1, "refit", 5327)
    assert (shown["data"]["first_date"], len(shown["data"]["fingerprint"])) == ("2018-01-01", 64)
    assert shown["performance"]["metrics"]["c_index"]["value"] == pytest.approx(0.7563, abs=1e-4)
    assert shown["plugin"].startswith("cpmregistry") and "numpy" in shown["packages"]
    assert "by refit from audit@1" in cpm("history", "audit").stdout
    assert "audit@2 (candidate)" in cpm("show", "audit@2").stdout


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE documents SET content = replace(content, '-7.7631', '-7.7')",
        "DELETE FROM documents",
        "UPDATE events SET content = replace(content, '\"baseline\": false', '\"baseline\": true')",
    ],
)
def test_an_edited_version_is_refused_at_every_read(edit):
    cpmregistry.register("saps-ii", "icu")
    sql(edit)
    for command in (
        ["show", "icu@1"],
        ["predict", "icu@1", "--data", "x.csv"],
        ["register", "saps-ii", "--name", "icu"],
    ):
        message = cpm(*command, status=1).stderr
        assert "icu@1" in message and "changed outside the registry" in message


def test_reading_creates_nothing():
    assert cpm_json("list")["versions"] == []
    assert "nothing called 'icu'" in cpm("show", "icu@1", status=1).stderr
    assert not list(Path().iterdir())


def test_the_option_beats_the_environment(monkeypatch):
    monkeypatch.setenv("CPM_REGISTRY", "a/env.db")
    cpm("register", "saps-3", "--name", "one")
    cpm("register", "saps-3", "--name", "two", "--registry", "sqlite:///given.db")
    assert sql("SELECT name FROM events", "a/env.db") == [("one",)]
    assert sql("SELECT name FROM events", "given.db") == [("two",)]


def test_what_is_not_our_registry_is_left_untouched():
    Path("notes.db").write_text("not a database, but somebody's notes " * 9)
    sql("CREATE TABLE patients (id)", "other.db")
    cpmregistry.register("saps-3", "icu", registry="newer.db")
    sql("UPDATE alembic_version SET version_num = '99'", "newer.db")
    for name, message in (("notes.db", "not a database"), ("other.db", "not a registry"), ("newer.db", "newer")):
        before = Path(name).read_bytes()
        with pytest.raises(CpmError, match=message):
            cpmregistry.register("saps-ii", "icu", registry=name)
        assert Path(name).read_bytes() == before


def test_simultaneous_writers_lose_nothing():
    with ThreadPoolExecutor(6) as pool:
        versions = pool.map(lambda i: cpmregistry.register(model_with(inputs={}, intercept=i), "x").version, range(12))
    assert sorted(versions) == list(range(1, 13))


@pytest.mark.parametrize("name", ["../up", "a@b", "", "x y"])
def test_an_unusable_name_is_refused(name):
    with pytest.raises(CpmError, match="letters, digits"):
        cpmregistry.register("saps-3", name)
