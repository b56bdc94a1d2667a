"""The strategies beyond the simplest three, against R, through the model files that they write."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import (
    EXPECTED,
    ROLES,
    agree,
    cpm_json,
    random_patients,
    reference_model,
    rows,
    simulated,
    write_plan,
)
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import cpmregistry
from cpmregistry import CpmError

NEW = "predictors=lactate,weekend"


def updated(names, strategy, *settings, frame=None):
    """The written model, and the tables and series that the command printed."""
    (rows("update") if frame is None else frame).to_csv("data.csv", index=False)
    for name in names:
        reference_model(name).save(f"{name}.json")
    options = [f"--{role}={column}" for role, column in ROLES.items()] + [f"--set={setting}" for setting in settings]
    files = (f"{name}.json" for name in names)
    printed = cpm_json("update", *files, "--strategy", strategy, "--data=data.csv", "--out=new.yaml", *options)
    return cpmregistry.load_model("new.yaml"), printed


def expected_at(path):
    entry, *keys = path.split("/")
    values = EXPECTED[entry]["values"]
    for key in keys:
        values = values[key]
    return entry, values


CASES = [
    *((name, "revise", [], f"update_3_revision/{name}") for name in EXPECTED["update_3_revision"]["values"]),
    *((name, "extend", [NEW], f"update_4_extension/{name}") for name in EXPECTED["update_4_extension"]["values"]),
    ("A", "revise", ["terms=ventilated"], "update_3_revision/A"),
    ("A", "refit-extend", [NEW], "update_6_refit_extension/selected"),
    ("A", "refit-extend", [NEW, "force=true"], "update_6_refit_extension/forced"),
    *(
        (name, strategy, [f"shrink={shrink}", *[NEW] * ("extend" in strategy)], f"{path}/category_{category}")
        for name, shrink, path in [
            *(
                (name, "recalibrated", f"shrink_to_recalibrated/{name}")
                for name in EXPECTED["shrink_to_recalibrated"]["values"]
            ),
            ("A", "zero", "shrink_to_zero"),
        ]
        for category, strategy in enumerate(["revise", "extend", "refit", "refit-extend"], start=3)
    ),
    *(
        (name, "refit", ["shrink=sample-size"], f"shrink_by_sample_size/{name}")
        for name in EXPECTED["shrink_by_sample_size"]["values"]
    ),
    ("ABC", "meta-univariate", [], "meta_univariate/fixed"),
    ("ABC", "meta-univariate", ["effects=random"], "meta_univariate/random"),
    ("ABC", "meta-multivariate", [], "meta_multivariate/random"),
    ("ABC", "meta-multivariate", ["effects=fixed"], "meta_multivariate/fixed"),
    ("ABC", "meta-bayes", [], "meta_bayes"),
    ("A", "random-intercept", [], "ipd_random_intercept/quadrature"),
    *(
        ("ABCD", "average", [setting, f"scale={scale}"], f"model_averaging/{key}/refit_{scale}")
        for key, setting in [
            ("intercept", "weights=bic"),
            ("logistic_calibration", "update=logistic"),
            ("equal_weights", "weights=equal"),
        ]
        for scale in ("linear", "fractional")
    ),
    ("ABCD", "stack", [], "stacked_non_negative"),
    ("ABCD", "stack", ["non_negative=false"], "stacked"),
]


@pytest.mark.parametrize(("names", "strategy", "settings", "path"), CASES, ids=[case[-1] for case in CASES])
def test_the_written_model_matches_r(names, strategy, settings, path):
    (model, printed), (entry, expected) = updated(names, strategy, *settings), expected_at(path)
    agree(entry, model.columns, expected["coefficients"])
    assert [parent.name for parent in model.updates[-1].parents] == list(names)
    if "on_validate" in expected:
        metrics = cpmregistry.validate(model, rows("validate"), outcome="died").metrics
        later = {"c": metrics["c_index"].value, "brier": metrics["brier"].value, "oe": metrics["oe_ratio"].value}
        agree(entry, {key: later[key] for key in expected["on_validate"]}, expected["on_validate"])
    if "steps" in expected and printed["tables"]:
        steps = [row for row in printed["tables"][0]["rows"] if row[1] is not None][-len(expected["steps"]) :]
        assert [(row[0], row[2], row[4] == "entered") for row in steps] == [
            (s["term"], s["df"], s["entered"]) for s in expected["steps"]
        ]
        agree(entry, [row[1] for row in steps], [step["chi2"] for step in expected["steps"]])
    if strategy.startswith("meta"):
        agree(entry, [row[3] for row in printed["tables"][0]["rows"]], expected.get("se") or expected["posterior_se"])


CLOSED = EXPECTED["closed_test"]["values"]


@pytest.mark.parametrize(
    "case",
    [
        *CLOSED["windows"],
        *({"model": name, "first_id": 1, "last_id": 5327, **case} for name, case in CLOSED["update"].items()),
    ],
)
def test_the_closed_test_matches_r(case):
    frame = rows().query(f"{case['first_id']} <= id <= {case['last_id']}")
    model, printed = updated(case["model"], "closed-test", frame=frame)
    tests = [case[f"refit_vs_{other}"] for other in ("original", "intercept", "calibration")]
    agree(
        "closed_test", [row[1:] for row in printed["tables"][0]["rows"]], [[t["chi2"], t["df"], t["p"]] for t in tests]
    )
    strategy = {"intercept": "intercept", "refit": "refit", "original": None}.get(case["choice"], "logistic")
    same = updated(case["model"], strategy, frame=frame)[0] if strategy else reference_model(case["model"])
    assert model.columns == pytest.approx(same.columns)


def test_the_oe_factor_matches_r_and_replaces_an_earlier_one():
    expected, model = EXPECTED["oe_factor"]["values"], updated("A", "oe-factor")[0]
    later = cpmregistry.predict(model, rows("validate"))["risk"].sum()
    agree("oe_factor", [model.multiplier, later], [expected["factor"], expected["expected_on_validate"]])
    table = updated("A", "oe-factor", frame=rows())[1]["tables"][0]
    agree("oe_factor", {row[0]: row[3] for row in table["rows"]}, expected["by_quarter"])
    again = cpmregistry.update(model, rows(), strategy="oe-factor", options={"months": 3}, **ROLES)
    agree("oe_factor", again.multiplier, expected["by_quarter"]["2022Q4"])
    assert cpmregistry.predict(model.changed(multiplier=9), rows())["risk"].max() == 1


def test_stratified_intercepts_match_r():
    (model, printed), expected = (
        updated("A", "stratified-intercepts", "intercept=mean"),
        EXPECTED["ipd_stratified"]["values"],
    )
    agree("ipd_stratified", model.columns, expected["slopes"] | {"intercept": expected["pooled_intercept"]})
    agree("ipd_stratified", [row[2] for row in printed["tables"][0]["rows"]], expected["slopes_se"])
    assert "(U25)" in printed["summary"]
    centred = updated("A", "stratified-intercepts")[0]
    assert cpmregistry.predict(centred, rows("update"))["risk"].sum() == pytest.approx(rows("update")["died"].sum())


@pytest.mark.parametrize(
    ("strategy", "settings", "path", "errors"),
    [
        ("random-intercept", [], "ipd_random_intercept/quadrature", "se"),
        ("random-intercept", ["on=risk"], "cluster_random_intercept/quadrature", "se"),
        ("gee", [], "cluster_gee_exchangeable", "se"),
        ("gee", ["correlation=independence"], "cluster_gee_independence", "se"),
        ("gee", ["correlation=independence", "small_sample=true"], "cluster_gee_independence", "se_small_sample"),
    ],
)
def test_clustered_fits_match_r(strategy, settings, path, errors):
    (model, printed), (entry, expected) = updated("A", strategy, *settings), expected_at(path)
    tolerance = EXPECTED[entry]["tolerance"]
    found = [row[2] for row in printed["tables"][0]["rows"]]
    np.testing.assert_allclose(
        found, expected[errors], rtol=tolerance.get("rel_for_se", tolerance["rel"]), atol=tolerance["abs"]
    )
    assert (
        f"{expected['sigma']:.3f}" in printed["summary"]
        if "sigma" in expected
        else "only 25 units" in printed["summary"]
    )
    if "lp" in expected["coefficients"]:
        old = reference_model("A").columns
        slope = model.columns["age"] / old["age"]
        agree(entry, {"intercept": model.intercept - slope * old["intercept"], "lp": slope}, expected["coefficients"])


def test_identical_units_give_a_random_intercept_of_zero():
    frame = pd.concat(simulated(300).assign(unit=name) for name in "ABCDEF")
    mixed, plain = (
        cpmregistry.update("supplied-risk", frame, strategy=s, **ROLES) for s in ("random-intercept", "refit")
    )
    assert "SD 0.000" in mixed.updates[-1].summary and mixed.columns == pytest.approx(plain.columns, abs=1e-7)


@pytest.mark.parametrize("forgetting", ["0.99", "0.9", "1"])
def test_dynamic_updating_matches_r(forgetting):
    (model, printed), (entry, expected) = (
        updated("A", "dynamic", f"forgetting={forgetting}"),
        expected_at(f"dynamic_monthly/lambda_{forgetting}"),
    )
    agree(entry, model.columns, expected["after_month"]["2021-04"]["coefficients"])
    agree(entry, np.sqrt(np.diag(model.covariance.ordered(model.columns))), expected["after_month"]["2021-04"]["se"])
    (series,) = printed["series"]
    for month, state in expected["after_month"].items():
        agree(
            entry,
            {name: line[series["steps"].index(month)] for name, line in series["lines"].items()},
            state["coefficients"],
        )
    sensitivity = {row[0]: row[2:4] for row in updated("A", "dynamic", "sensitivity=true")[1]["tables"][0]["rows"]}
    agree(entry, sensitivity[forgetting], list(expected["one_step_ahead"].values()))


def test_dynamic_averaging_matches_r():
    model, printed = updated("ABCD", "dynamic-average", "forgetting=0.9", "model_forgetting=0.95")
    expected, (series,) = EXPECTED["dma_monthly"]["values"], printed["series"]
    assert series["steps"] == expected["months"]
    for month, weights in expected["probabilities"].items():
        agree(
            "dma_monthly",
            [line[series["steps"].index(month)] for line in series["lines"].values()],
            list(weights.values()),
        )
    agree("dma_monthly", printed["tables"][0]["rows"][0][1:3], list(expected["one_step_ahead"].values()))
    assert model.state.numbers["alpha"] == (expected["alpha_used"][-1],)


@pytest.mark.parametrize(("names", "strategy"), [("A", "dynamic"), ("ABD", "dynamic-average")])
def test_monthly_updates_saved_and_loaded_equal_one_update(names, strategy):
    year = rows().query("'2020' <= date < '2021'")  # April has no patients
    year.loc[year["date"].str.startswith("2020-06"), "died"] = 0
    models, options = list(map(reference_model, names)), {"tune": True, "forgetting": 0.9}
    at_once = cpmregistry.update(models, year, strategy=strategy, options=options, **ROLES)
    for month in sorted(set(year["date"].str[:7])):
        so_far = year[year["date"].str[:7] <= month]  # earlier months come again, as in a growing extract
        cpmregistry.update(models, so_far, strategy=strategy, options=options, **ROLES).save("monthly.yaml")
        models = [cpmregistry.load_model("monthly.yaml")]
    (monthly,) = models
    assert monthly.state == at_once.state and sum(step.data.patients for step in monthly.updates) == len(year)
    if strategy == "dynamic":
        assert (monthly.columns, monthly.covariance) == (at_once.columns, at_once.covariance)
    with pytest.raises(CpmError, match="already absorbed every month up to 2020-12"):
        cpmregistry.update(monthly, year, strategy=strategy, **ROLES)


def test_a_dynamic_model_finds_nothing_in_noise():
    frame = rows().assign(died=np.random.default_rng(0).random(8000) < 0.1)
    series = updated("A", "dynamic", "forgetting=0.5", frame=frame)[1]["series"][0]
    paths = pd.DataFrame(series["lines"], index=series["steps"])
    matrix = (
        pd.get_dummies(frame["admission"], dtype=float)
        .rename(columns="admission[{}]".format)
        .join(frame)
        .assign(intercept=1)
    )

    def c_index(coefficients):
        log_odds = (coefficients.loc[frame["date"].str[:7]].to_numpy() * matrix[paths.columns].to_numpy()).sum(axis=1)
        return roc_auc_score(frame["died"][~np.isnan(log_odds)], log_odds[~np.isnan(log_odds)])

    assert (
        c_index(paths.shift()) == pytest.approx(0.5, abs=0.03) and c_index(paths) > 0.55
    )  # before and after seeing it


def cardiac(size=6000):
    models = [cpmregistry.load_model(name) for name in ("euroscore-logistic", "euroscore-ii")]
    first, second = (random_patients(model, size, seed).ffill().bfill() for seed, model in enumerate(models))
    frame = first.assign(**second).assign(age_years=np.resize(np.arange(40, 90), size), date=simulated(size)["date"])
    log_odds = [logit(cpmregistry.predict(model, frame)["risk"]) for model in models]
    return frame.assign(
        died=np.random.default_rng(0).random(size) < expit(0.5 * log_odds[0] + 0.5 * log_odds[1] - 1)
    ), log_odds


def test_stacking_models_that_define_one_name_differently():
    frame, log_odds = cardiac()
    frame["with_amputation"] = np.maximum(frame["extracardiac_arteriopathy"], frame.index % 7 == 0)
    inputs = {"extracardiac_arteriopathy__euroscore_ii": "with_amputation"}
    log_odds[1] = logit(cpmregistry.predict("euroscore-ii", frame, inputs=inputs)["risk"])
    stacked = cpmregistry.update(
        ["euroscore-logistic", "euroscore-ii"], frame, strategy="stack", outcome="died", inputs=inputs
    )
    theirs = sm.Logit(frame["died"], sm.add_constant(np.transpose(log_odds))).fit(disp=0)
    np.testing.assert_allclose(cpmregistry.predict(stacked, frame, inputs=inputs)["risk"], theirs.predict(), atol=1e-9)
    assert {"age_steps", "age_steps__euroscore_ii", "lv_function__euroscore_ii", *inputs} <= set(stacked.coefficients)


def test_stacking_two_scores_with_clashing_inputs():
    models = [cpmregistry.load_model(name) for name in ("saps-ii", "apache-ii")]
    saps, apache = (random_patients(model, 3000, seed) for seed, model in enumerate(models))
    frame = apache.rename(columns={"admission_type": "surgery"}).assign(**saps)
    inputs = {"admission_type__apache_ii": "surgery"}
    log_odds = sum(logit(cpmregistry.predict(model, frame, inputs=inputs)["risk"]) for model in models)
    frame["died"] = np.random.default_rng(0).random(3000) < expit((log_odds.fillna(0) - log_odds.mean()) / 2)
    stacked = cpmregistry.update(models, frame, strategy="stack", outcome="died", inputs=inputs)
    scored = cpmregistry.predict(stacked, frame, inputs=inputs)
    assert (scored["risk"].isna() == log_odds.isna()).all() and "score__apache_ii" in stacked.coefficients
    assert scored["risk"].sum() == pytest.approx(frame["died"][log_odds.notna()].sum())


def test_a_run_goes_on_past_a_strategy_that_cannot_apply_and_records_every_parent(tmp_path):
    strategies = ["intercept", "meta-bayes", "gee", {"stack": {}}, {"average": {"weights": "equal"}}, "dynamic"]
    plan = write_plan(
        tmp_path, cardiac(12_000)[0], model="euroscore-logistic", other_models=["euroscore-ii"], strategies=strategies
    )
    result = cpmregistry.run(plan, out="out", pdf=False).result
    report = Path("out/report.html").read_text()
    assert (
        "needs a covariance for euroscore-logistic and euroscore-ii" in report
        and "unit" in result.comparison.trials[2].failure
    )
    assert "Coefficients after each month" in report and "Stacked regression. Weights" in report
    assert result.recommendation.strategy in ("stack", "average")
    assert list(map(str, cpmregistry.show("audit@2").parents)) == ["audit@1", "euroscore-ii@1"]


def test_a_missing_new_predictor_costs_the_audit_no_patient(tmp_path):
    frame = rows().assign(
        lactate=lambda f: f["lactate"].mask(f.index % 10 == 0), shift=np.resize(["day", "night"], 8000)
    )
    reference_model("A").save("a.yaml")
    plan = write_plan(
        tmp_path, frame, model="a.yaml", strategies=["intercept", {"extend": {"predictors": "lactate,shift"}}]
    )
    result = cpmregistry.run(plan, out="out", pdf=False).result
    assert result.patients == 8000 and [loss.patients for loss in result.comparison.not_common] == [800]


@pytest.mark.parametrize(
    ("names", "strategy", "settings", "message"),
    [
        ("AD", "meta-univariate", [], "same terms"),
        ("A", "stack", [], "at least two models"),
        ("AB", "refit", [], "takes one model"),
        ("A", "extend", [], "needs new predictors"),
        ("A", "extend", ["predictors=age"], "already has age"),
        ("A", "extend", ["predictors=lactat"], "Did you mean 'lactate'"),
        ("A", "extend", ["predictors=unit"], "identifies the unit"),
        ("A", "revise", ["terms=weight"], "no term weight"),
    ],
)
def test_a_strategy_that_cannot_apply_says_why(names, strategy, settings, message):
    with pytest.raises(CpmError, match=message):
        options = dict(setting.split("=") for setting in settings)
        cpmregistry.update(list(map(reference_model, names)), rows(), strategy=strategy, options=options, **ROLES)


def test_forward_selection_skips_and_reports_a_separating_candidate():
    frame = rows("update").assign(days_alive=lambda f: np.where(f["died"], f["id"] % 20, 30 + f["id"] % 9))
    model, printed = updated("A", "extend", "predictors=days_alive,lactate", frame=frame)
    assert ["days_alive", None, None, None, "skipped: separation"] in printed["tables"][0]["rows"]
    assert "lactate" in model.inputs and "days_alive" not in model.inputs


def test_only_the_patients_that_were_used_are_recorded():
    frame = rows().assign(unit=lambda f: f["unit"].mask(f.index < 1000))
    assert cpmregistry.update(reference_model("A"), frame, strategy="gee", **ROLES).updates[-1].data.patients == 7000


def test_nothing_is_silently_ignored_or_counted_twice():
    def fit(models, strategy, split):
        return cpmregistry.update(models, rows(split), strategy=strategy, **ROLES)

    first, second, third = map(reference_model, "ABC")
    for models, strategy, split, message in [
        (fit(first, "oe-factor", "update"), "dynamic", "validate", "O/E factor"),
        ([fit([first, second], "dynamic-average", "update"), third], "dynamic-average", "validate", "cannot join"),
        (fit(first, "refit", "update"), "meta-univariate", "update", "count them twice"),
    ]:
        with pytest.raises(CpmError, match=message):
            fit(models, strategy, split)
