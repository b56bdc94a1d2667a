import io
import re
import site
import subprocess
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cpm, cpm_json, simulated, write_plan

import cpmregistry
from cpmregistry import CpmError
from cpmregistry.hooks import Metric, Plugins, Strategy, hookimpl
from cpmregistry.hooks.discovery import Origin


class Crashing(Strategy):
    name, label, description = "crashing", "Crashing", "Fails."

    def fit(self, models, cohort, options):
        raise ValueError("patient 9434765919")


class Mine:
    @hookimpl
    def cpmregistry_metrics(self):
        return [
            Metric("median_risk", "Median risk", lambda p: np.median(p.risks)),
            Metric("bad", "Bad", lambda p: 1 / 0),
        ]

    @hookimpl
    def cpmregistry_strategies(self):
        return [Crashing()]


def test_outside_plugins_appear_in_the_report_and_their_faults_are_contained(tmp_path):
    plugins, frame = Plugins.installed(), simulated(shift=0.8)
    plugins.add(Mine())
    plan = write_plan(tmp_path, frame, strategies=["crashing", "intercept"])
    result = cpmregistry.run(plan, out="out", pdf=False, plugins=plugins).result
    assert result.metrics["median_risk"].value == pytest.approx(frame["probability"].median())
    assert result.recommendation.strategy == "intercept"
    report = Path("out/report.html").read_text()
    assert "Median risk" in report and "failed with ZeroDivisionError" in report and "failed with ValueError" in report
    assert "9434765919" not in report


def test_two_plugins_with_one_name_are_both_named():
    plugins = Plugins()
    plugins.load(Mine, Origin(package="first", version="1", module="a"))
    with pytest.raises(CpmError, match=r"first 1 .* and second 2"):
        plugins.load(Mine, Origin(package="second", version="2", module="b"))


def test_a_plugin_that_cannot_be_imported_breaks_only_what_uses_it():
    plugins = Plugins.installed()
    plugins.load(lambda: __import__("no_such_module"), Origin(package="broken", version="1", module="b"))
    assert "broken 1" in cpmregistry.validate("supplied-risk", simulated(), outcome="died", plugins=plugins).warnings[0]
    with pytest.raises(CpmError, match=r"broken 1 .* did not load"):
        plugins.strategies["theirs"]


BUILT_IN = Plugins.installed()
DESIGNED = (
    "intercept logistic revise extend refit refit-extend closed-test oe-factor meta-univariate meta-multivariate "
)
DESIGNED += "meta-bayes stratified-intercepts random-intercept gee average stack dynamic dynamic-average"


@pytest.mark.parametrize("name", [*DESIGNED.split(), *BUILT_IN.metrics.items])
def test_every_built_in_keeps_the_contract(name):
    found = cpmregistry.check_plugin(name, plugins=BUILT_IN)
    assert found.passed, [finding for finding in found.checks if finding.problem]


def test_the_built_ins_use_only_the_public_api():
    sources = "".join(path.read_text() for path in (Path(__file__).parent.parent / "plugins").rglob("*.py"))
    assert set(re.findall(r"(?:from|import) (cpmregistry[\w.]*)", sources)) == {"cpmregistry.hooks"}


@pytest.mark.parametrize(
    ("body", "broken"),
    [
        ("cohort.outcome[0] = 1 - cohort.outcome[0]", "leaves its arguments unchanged"),
        ("shift = np.random.default_rng().random()", "is repeatable"),
        ("shift = cohort.inputs['age'][0] / 100", "ignores row order"),
        (
            "old = old.model_copy(update={'intercept': 1.0}); return Update(old, 'Done.', 1)",
            "gives a model that stands alone",
        ),
        ("shift = 1 / cohort.events", "answers clearly without events"),
    ],
)
def test_the_checks_catch_a_broken_contract(body, broken):
    Path("bad.py").write_text(
        "import numpy as np\nfrom cpmregistry.hooks import *\n"
        "class Bad(Strategy):\n"
        "    name, label, description, needs = 'bad', 'Bad', 'Breaks a rule.', ()\n"
        "    def fit(self, models, cohort, options):\n"
        f"        old, shift = models[0], 0.1\n        {body}\n"
        "        return Update(old.with_columns({'intercept': shift}), 'Done.', 1)\n"
        "@hookimpl\ndef cpmregistry_strategies(): return [Bad()]\n"
    )
    assert re.search(f"{broken} +FAILED", cpm("plugins", "check", "bad", "--plugin", "bad.py", status=1).stdout)


def test_the_listing_gives_origins_and_options():
    entry = next(entry for entry in cpm_json("plugins", "list")["strategies"] if entry["name"] == "dynamic")
    assert (entry["origin"]["package"], entry["options"][0]["default"]) == ("cpmregistry", 0.99) and "dates" in entry[
        "needs"
    ]
    assert "forgetting=0.99" in cpm("plugins", "list").stdout


def test_a_scaffolded_plugin_installs_reports_and_outlives_its_removal(tmp_path):
    cpm("plugins", "new", "half-way", "--out", "package")
    # A new environment that sees this one's libraries, so that nothing is fetched.
    venv.create("clean")
    (next(Path("clean").glob("lib/*/site-packages")) / "outer.pth").write_text(
        f"import site; site.addsitedir({site.getsitepackages()[0]!r})"
    )

    def python(*arguments):
        done = subprocess.run([tmp_path / "clean/bin/python", "-m", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    python("pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "./package")
    assert "11 passed" in python("pytest", "package", "-p", "no:cacheprovider")
    plan = write_plan(tmp_path, simulated(shift=0.8), strategies=["half-way"])
    python("cpmregistry", "run", plan, "--out", "out", "--no-pdf")
    report = Path("out/report.html").read_text()
    assert (
        "Update the model: half way" in report
        and "Half way: mean absolute error" in report
        and "cpm-half-way 0.1.0" in report
    )
    python("pip", "uninstall", "--yes", "cpm-half-way")
    assert "half-way" not in python("cpmregistry", "plugins", "list")
    scored = pd.read_csv(io.StringIO(python("cpmregistry", "predict", "audit@2", "--data", "data.csv")))
    np.testing.assert_allclose(scored["risk"], cpmregistry.predict("out/candidate.yaml", "data.csv")["risk"])
