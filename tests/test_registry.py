import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROLES, cpm, cpm_json, reference_model, rows, sql

import cpmregistry
from cpmregistry import CpmError


def test_versions_are_identified_by_their_content(registry):
    first = cpm_json("register", "saps-3", "--name", "icu")
    canonical = json.dumps(first["model"], sort_keys=True, separators=(",", ":"))
    assert (first["version"], first["status"]) == (1, "candidate")
    assert first["sha256"] == hashlib.sha256(canonical.encode()).hexdigest()
    Path("copy.json").write_text(canonical)  # other order, other format
    assert cpm_json("register", "copy.json", "--name", "icu")["version"] == 1
    assert cpm_json("register", "saps-ii", "--name", "icu")["version"] == 2
    assert [version["version"] for version in cpm_json("list")["versions"]] == [1, 2]
    assert cpmregistry.load_model("icu@1") == cpmregistry.load_model("saps-3")
    assert any('"title": "SAPS 3"' in content for (content,) in sql(registry, "SELECT content FROM documents"))


def test_an_updated_file_brings_its_lineage_with_it(registry):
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
def test_an_edited_version_is_refused_at_every_read(edit, registry):
    cpmregistry.register("saps-ii", "icu")
    sql(registry, edit)
    for command in (
        ["show", "icu@1"],
        ["predict", "icu@1", "--data", "x.csv"],
        ["register", "saps-ii", "--name", "icu"],
    ):
        message = cpm(*command, status=1).stderr
        assert "icu@1" in message and "changed outside the registry" in message


def test_reading_creates_nothing():
    assert cpm_json("list")["versions"] == []
    assert "does not exist" in cpm("show", "icu@1", status=1).stderr
    assert not list(Path().iterdir())


def test_the_option_beats_the_environment(monkeypatch):
    monkeypatch.setenv("CPM_REGISTRY", "a/env.db")
    cpm("register", "saps-3", "--name", "one")
    cpm("register", "saps-3", "--name", "two", "--registry", "sqlite:///given.db")
    assert sql("a/env.db", "SELECT name FROM events") == [("one",)]
    assert sql("given.db", "SELECT name FROM events") == [("two",)]


def test_what_is_not_our_registry_is_left_untouched():
    Path("notes.db").write_text("not a database, but somebody's notes " * 9)
    sql("other.db", "CREATE TABLE patients (id)")
    cpmregistry.register("saps-3", "icu", registry="newer.db")
    sql("newer.db", "UPDATE alembic_version SET version_num = '99'")
    for name, message in (("notes.db", "not a database"), ("other.db", "not a registry"), ("newer.db", "newer")):
        before = Path(name).read_bytes()
        with pytest.raises(CpmError, match=message):
            cpmregistry.register("saps-ii", "icu", registry=name)
        assert Path(name).read_bytes() == before


def test_eight_processes_writing_at_once_lose_nothing(registry):
    code = "import sys, cpmregistry as c; m = c.load_model('supplied-risk')\n"
    code += "for i in range(5): print(c.register(m.changed(intercept=10 * int(sys.argv[1]) + i), 'x').version)"
    writers = [subprocess.Popen([sys.executable, "-c", code, str(n)], stdout=subprocess.PIPE) for n in range(8)]
    numbers = [int(line) for writer in writers for line in writer.communicate()[0].split()]
    assert sorted(numbers) == list(range(1, 41)) and cpmregistry.verify().events == 40


@pytest.mark.parametrize("name", ["../up", "a@b", "", "x y"])
def test_an_unusable_name_is_refused(name):
    with pytest.raises(CpmError, match="letters, digits"):
        cpmregistry.register("saps-3", name)
