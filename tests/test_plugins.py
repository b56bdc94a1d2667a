from pathlib import Path

import numpy as np
import pytest
from helpers import simulated, write_plan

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
