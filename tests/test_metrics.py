import numpy as np
import pandas as pd
import pytest
from helpers import EXPECTED, agree, cohort_of, reference_model, rows, simulated
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from statsmodels.nonparametric.smoothers_lowess import lowess

import cpmregistry
from cpmregistry.hooks import Plugins, Predictions
from cpmregistry.study.validation import measure, predict

PLUGINS = Plugins.installed()


def measured(outcome, risks):
    return measure(Predictions.from_risks(outcome, risks), PLUGINS)


def reference_value(entry, name, path):
    value = EXPECTED[entry]["values"][name]
    for key in path.split("."):
        value = value[int(key) if key.isdigit() else key]
    return value


INTERVAL = {"lower": "lower", "upper": "upper"}
TEST = {"value": "chi2", "df": "df", "p": "p"}
CORRESPONDENCE = [
    ("c_index", "c_index", {"value": "c", "se": "se", **INTERVAL}),
    ("shapiro_r", "shapiro_r", {"value": "r", **INTERVAL}),
    ("brier", "brier", {"value": "brier", **INTERVAL}),
    ("spiegelhalter_z", "spiegelhalter_z", {"value": "z", "p": "p_two_sided", "p_upper": "p_upper"}),
    ("yates_bias", "yates", {"value": "bias_squared"}),
    ("yates_excess_variance", "yates", {"value": "excess_ratio", "minimum": "v_min", "excess": "v_exc"}),
    ("yates_covariance", "yates", {"value": "covariance", "ideal": "var_y"}),
    ("hosmer_lemeshow_c", "hosmer_lemeshow_c20", TEST),
    ("hosmer_lemeshow_h", "hosmer_lemeshow_h20", TEST),
    ("cox_alpha", "cox_joint", {"value": "alpha", "se": "alpha_se", "lower": "alpha_ci.0", "upper": "alpha_ci.1"}),
    ("cox_beta", "cox_joint", {"value": "beta", "se": "beta_se", "lower": "beta_ci.0", "upper": "beta_ci.1"}),
    ("cox_test_both", "cox_joint", {key: f"test_alpha0_beta1.{path}" for key, path in TEST.items()}),
    ("cox_test_alpha", "cox_joint", {key: f"test_alpha0_given_beta1.{path}" for key, path in TEST.items()}),
    ("cox_test_beta", "cox_joint", {key: f"test_beta1_given_alpha.{path}" for key, path in TEST.items()}),
    ("calibration_in_the_large", "cox_two_step", {"value": "intercept", "se": "intercept_se"}),
    ("slope_at_fixed_intercept", "cox_two_step", {"value": "slope", "se": "slope_se"}),
    ("oe_ratio", "oe_overall", {"value": "oe", "lower": "exact_ci.0", "upper": "exact_ci.1"}),
    ("oe_ratio", "oe_overall", {"expected": "expected", "log_lower": "log_ci.0", "log_upper": "log_ci.1"}),
    *((name, "smooth_lowess", {"value": name}) for name in ("ici", "e50", "e90", "emax")),
]


@pytest.mark.parametrize("name", "ABCD")
def test_every_metric_matches_r(name):
    metrics = cpmregistry.validate(reference_model(name), rows("validate"), outcome="died").metrics
    for metric, entry, fields in CORRESPONDENCE:
        if name in EXPECTED[entry]["values"]:
            ours = dict(metrics[metric]) | (metrics[metric].details or {})
            agree(
                entry,
                {key: ours[key] for key in fields},
                {k: reference_value(entry, name, p) for k, p in fields.items()},
            )


@pytest.mark.parametrize(("entry", "count"), [("hosmer_lemeshow_c20", 20), ("hosmer_lemeshow_c10", 10)])
def test_risk_groups_match_r(entry, count):
    model = reference_model("A")
    groups = predict(model, cohort_of(model, rows("validate"))).ranking.equal_sized_groups(count)
    expected = EXPECTED[entry]["values"]["A"]
    assert (groups.patients.tolist(), groups.observed.tolist()) == (expected["n"], expected["observed"])
    agree(entry, groups.expected, expected["expected"])


def test_risks_of_zero_and_one_are_kept_and_counted():
    edge = EXPECTED["edge_zero_one"]["values"]
    frame = pd.DataFrame({"died": edge["y"], "probability": edge["p"]})
    result = cpmregistry.validate("supplied-risk", frame, outcome="died")
    names = {"c": "c_index", "brier": "brier", "oe": "oe_ratio", "shapiro_r": "shapiro_r"}
    agree(
        "edge_zero_one", {key: result.metrics[name].value for key, name in names.items()}, {k: edge[k] for k in names}
    )
    assert result.patients == 12
    assert any(f"0 or 1 for {edge['clipped']} patients" in warning for warning in result.warnings)


def test_a_risk_on_a_cut_point_stays_in_the_lower_group():
    risks = np.repeat(np.arange(1, 20) / 20, 2) - np.tile([0, 0.01], 19)
    frame = pd.DataFrame({"died": np.tile([0, 1], 19), "probability": risks})
    model = cpmregistry.load_model("supplied-risk")
    assert predict(model, cohort_of(model, frame)).ranking.equally_spaced_groups(20).patients.tolist() == [2] * 19


def test_one_outcome_class_leaves_what_is_defined_and_explains_the_rest():
    metrics = measured(np.zeros(50), np.linspace(0.01, 0.3, 50))
    assert metrics["oe_ratio"].value == 0 and metrics["brier"].value > 0 and metrics["shapiro_r"].value < 1
    for name in ("c_index", "cox_alpha", "cox_beta", "calibration_in_the_large", "yates_excess_variance"):
        assert metrics[name].value is None and "outcome" in metrics[name].note


def test_constant_risk_has_c_of_a_half_and_no_slope():
    metrics = measured([0, 1, 0, 0, 1, 0], [0.2] * 6)
    assert metrics["c_index"].value == 0.5
    assert "same predicted risk" in metrics["cox_beta"].note
    assert metrics["ici"].value == pytest.approx(1 / 3 - 0.2)


patients = st.lists(st.tuples(st.booleans(), st.integers(1, 99)), min_size=1, max_size=60)


@given(patients, st.randoms())
def test_metrics_agree_with_scikit_learn_and_ignore_row_order(pairs, random):
    outcome, risks = np.array(pairs, dtype=float).T / [[1], [100]]
    metrics = measured(outcome, risks)
    assert not any("failed" in (estimate.note or "") for estimate in metrics.values())
    assert metrics["brier"].value == pytest.approx(brier_score_loss(outcome, risks, pos_label=1))
    assert -np.log(metrics["shapiro_r"].value) == pytest.approx(log_loss(outcome, risks, labels=[0, 1]))
    if 0 < outcome.mean() < 1:
        assert metrics["c_index"].value == pytest.approx(roc_auc_score(outcome, risks))
    order = random.sample(range(len(pairs)), len(pairs))
    for name, estimate in measured(outcome[order], risks[order]).items():
        before = metrics[name].value
        assert estimate.value == (None if before is None else pytest.approx(before, rel=1e-6, abs=1e-9)), name


@pytest.mark.parametrize(("size", "tolerance"), [(30, 1e-9), (3000, 1e-9), (11_000, 1e-5)])
def test_smoothed_curve_matches_statsmodels(size, tolerance):
    frame = simulated(size)
    predictions = Predictions.from_risks(frame["died"], frame["probability"])
    theirs = lowess(predictions.outcome, predictions.risks, frac=2 / 3, it=0)[:, 1]
    np.testing.assert_allclose(predictions.smoothed, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize("distort", [lambda p: p**4, lambda p: 1 - p**3, lambda p: p.round(1), lambda p: p.clip(0.2)])
def test_smoothed_curve_follows_its_definition_for_crowded_and_tied_risks(distort):
    frame = simulated(900)
    outcome, risks = frame["died"].to_numpy(), distort(frame["probability"].to_numpy())

    def by_definition(point):
        distance = np.abs(risks - point)
        reach = np.sort(distance)[599]
        tricube = (1 - (distance / max(reach, 1e-30)).clip(max=1) ** 3) ** 3
        weights = np.where(distance <= 0.001 * reach, 1, np.where(distance <= 0.999 * reach, tricube, 0))
        if np.sqrt(np.cov(risks, aweights=weights, ddof=0)) <= 0.001 * np.ptp(risks):
            return np.average(outcome, weights=weights)
        return np.polyfit(risks - point, outcome, 1, w=np.sqrt(weights))[1]

    expected = list(map(by_definition, np.unique(risks)))
    np.testing.assert_allclose(Predictions.from_risks(outcome, risks).smoothed, expected, atol=1e-8, rtol=0)


def test_intervals_and_tests_keep_their_nominal_rates_for_a_true_model():
    random, risks = np.random.default_rng(1), simulated(2000)["probability"].to_numpy()
    chosen = ("oe_ratio", "cox_alpha", "cox_beta", "spiegelhalter_z", "cox_test_both", "hosmer_lemeshow_c")
    misses = dict.fromkeys(chosen, 0)
    for _ in range(400):
        predictions = Predictions.from_risks(random.random(2000) < risks, risks)
        for name in chosen:
            found, ideal = PLUGINS.metrics[name].estimate(predictions), PLUGINS.metrics[name].ideal
            misses[name] += found.p < 0.05 if found.p is not None else not found.lower <= ideal <= found.upper
    # 20 are expected, with SD 4.4. The Poisson interval is conservative.
    assert all(7 <= count <= 33 for name, count in misses.items() if name != "oe_ratio"), misses
    assert misses["oe_ratio"] <= 20
