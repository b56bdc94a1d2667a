import numpy as np
import pandas as pd
import pytest
from helpers import cohort_of, model_with, random_patients, write_plan
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import cpmregistry
from cpmregistry.cohort.loading import load_patients
from cpmregistry.cohort.settings import DataSettings

KINDS = ["urgent", "elective", "emergency"]  # not in order of severity
MODEL = model_with(
    inputs={
        "age": {"type": "number"},
        "lactate": {"type": "number", "missing": 0},
        "kind": {"type": "category", "levels": KINDS},
        "ventilated": {"type": "boolean", "missing": False},
        "gas": {"type": "number", "optional": True},
    },
    derived={"gas_points": {"when": "ventilated", "value": "gas", "missing": 0}},
    intercept=-2.5,
    coefficients={"age": 0.5, "lactate": 0.6, "kind": {"urgent": 0.5, "emergency": 1.5}, "gas_points": 0.4},
)


def patients(size=20_000, seed=0):
    """The whole truth, and the same with values missing at random: more often in the old, who are iller."""
    random = np.random.default_rng(seed)
    age = random.normal(size=size)
    ventilated = random.random(size) < expit(age)
    whole = pd.DataFrame(
        {
            "age": age,
            "lactate": 0.7 * age + random.normal(0, 0.7, size),
            "kind": np.array(["elective", "urgent", "emergency"])[
                np.digitize(age + random.normal(0, 0.6, size), [0, 1])
            ],
            "ventilated": ventilated.astype(float),
            "gas": np.where(ventilated, 1 + 0.5 * age + random.normal(0, 0.5, size), np.nan),
            "unit": random.integers(0, 8, size),
        }
    )
    whole["died"] = (random.random(size) < cpmregistry.predict(MODEL, whole)["risk"]).astype(int)
    lost = {name: whole[name].mask(random.random(size) < expit(age - 1.5)) for name in ("lactate", "kind", "gas")}
    return whole, whole.assign(**lost)


def test_imputation_recovers_the_expected_deaths_that_the_other_policies_miss():
    whole, recorded = patients()
    truth, imputed = cohort_of(MODEL, whole), cohort_of(MODEL, recorded, missing_predictors="impute")
    assert imputed.patients == truth.patients
    assert imputed.risks(MODEL).sum() == pytest.approx(truth.risks(MODEL).sum(), rel=0.01)
    gaps = recorded["lactate"].isna().to_numpy()
    drawn, true = imputed.inputs["lactate"][gaps], truth.inputs["lactate"][gaps]
    assert (drawn.mean(), drawn.std()) == pytest.approx((true.mean(), true.std()), abs=0.04)
    gaps = recorded["kind"].isna().to_numpy()
    np.testing.assert_allclose(*(c.inputs["kind"][gaps].counts() / gaps.sum() for c in (imputed, truth)), atol=0.025)
    assert cohort_of(MODEL, recorded.assign(kind=whole["kind"])).risks(MODEL).sum() < 0.9 * truth.risks(MODEL).sum()


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_imputed_risks_ignore_every_outcome_and_the_order_of_rows(seed):
    recorded = patients(300, seed)[1]
    risks = cpmregistry.predict(MODEL, recorded, missing_predictors="impute")["risk"]
    changed = recorded.assign(died=1 - recorded["died"]).sample(frac=1, random_state=seed)
    np.testing.assert_array_equal(
        cohort_of(MODEL, changed, missing_predictors="impute").risks(MODEL), risks[changed.index]
    )
    assert not risks.equals(
        cpmregistry.predict(MODEL, recorded, missing_predictors="impute", imputation_seed=2)["risk"]
    )


def test_a_value_that_the_score_never_consults_is_not_missing():
    recorded = patients(2000)[1]
    complete = recorded.query("lactate.notna() and kind.notna() and (ventilated == 0 or gas.notna())")
    assert cohort_of(MODEL, recorded, missing_predictors="complete-cases").patients == len(complete)
    imputed = cohort_of(MODEL, recorded, missing_predictors="impute")
    np.testing.assert_array_equal(np.isnan(imputed.inputs["gas"]), recorded["ventilated"] == 0)


@pytest.mark.parametrize("policy", ["complete-cases", "impute"])
def test_an_input_that_is_never_recorded_follows_the_models_rule(policy):
    whole = patients(500)[0]
    expected, found = (
        cohort_of(MODEL, whole, inputs={"lactate": "missing"}, missing_predictors=p) for p in ("model-rule", policy)
    )
    np.testing.assert_array_equal(found.risks(MODEL), expected.risks(MODEL))


def test_one_of_two_alternative_measurements_is_enough():
    number = {"type": "number", "optional": True}
    model = model_with(inputs={"a": number, "b": number}, derived={"x": "coalesce(a, b, 0)"}, coefficients={"x": 1})
    frame = pd.DataFrame({"a": [1, None, 1, None], "b": [2, 3, None, None], "died": [0, 1, 0, 1]})
    assert cohort_of(model, frame, missing_predictors="complete-cases").linear_predictor(model).tolist() == [1, 3, 1]
    assert cohort_of(model, frame, missing_predictors="impute").linear_predictor(model).tolist() == [1, 3, 1, 1]


@pytest.mark.parametrize("name", ["apache-ii", "saps-ii", "mpm-ii", "euroscore-ii", "pim3"])
def test_imputation_scores_at_least_those_whom_the_models_rule_does(name):
    model = cpmregistry.load_model(name)
    frame = random_patients(model, 600)
    complete, rule, imputed = (
        cpmregistry.predict(model, frame, missing_predictors=policy)["risk"]
        for policy in ("complete-cases", "model-rule", "impute")
    )
    assert 0 < complete.count() <= rule.count() <= imputed.count() and imputed[rule.notna()].notna().all()
    assert complete.dropna().equals(imputed[complete.notna()]) and complete.dropna().equals(rule[complete.notna()])


def test_several_models_see_the_same_imputed_values():
    other = model_with(name="other", inputs={"lactate": {"type": "number", "missing": 0}}, coefficients={"lactate": 1})
    found = load_patients([MODEL, other], patients(500)[1], DataSettings(outcome="died", missing_predictors="impute"))
    cohort = found.common[0]
    np.testing.assert_array_equal(cohort.linear_predictor(found.models[1]), cohort.inputs["lactate"])


def test_the_report_sets_the_complete_cases_beside_the_imputed_patients(tmp_path):
    MODEL.save("model.yaml")
    recorded = patients(5000)[1]
    done = cpmregistry.run(
        write_plan(tmp_path, recorded, {"missing_predictors": "impute"}, model="model.yaml"), pdf=False
    )
    alone = cpmregistry.validate(MODEL, recorded, outcome="died", missing_predictors="complete-cases")
    assert (done.result.patients, done.result.complete_cases.patients) == (5000, alone.patients)
    assert done.result.complete_cases.metrics["oe_ratio"].value == pytest.approx(alone.metrics["oe_ratio"].value)
    first_page, _, rest = (done.folder / "report.html").read_text().partition("<nav>")
    assert (
        f"imputed for {1 - alone.patients / 5000:.0%} of patients" in first_page and "The complete cases alone" in rest
    )
