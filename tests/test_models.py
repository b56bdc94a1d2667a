from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import EXPECTED, VECTORS, agree, cpm, model_with, reference_model, rows
from hypothesis import given
from hypothesis import strategies as st

import cpmregistry
from cpmregistry import CpmError
from cpmregistry.spec.shipped import shipped_paths

EXAMPLE = """\
format: 1
name: example
outcome: Death in hospital
inputs:
  age: {type: number, unit: years, min: 0, max: 120}
  ventilated: {type: boolean, missing: false}
  admission: {type: category, levels: [elective, urgent, no, 010]}
derived:
  over_60: max(age - 60, 0)
  points:
    of: age
    bands:
      "<84": 0
      ">=84": 2
exclude:
  - {when: age < 18, reason: Under 18}
intercept: -4.2
coefficients:
  over_60: 5e-2
  ventilated: 0.9
  admission: {urgent: 0.4, no: 1.1}
"""


def loaded(text):
    Path("model.yaml").write_text(text)
    return cpmregistry.load_model("model.yaml")


@pytest.mark.parametrize("key", VECTORS)
def test_shipped_models_match_their_worked_patients(key):
    pd.DataFrame([patient["inputs"] for patient in VECTORS[key]]).to_csv("patients.csv", index=False)
    cpm("predict", key.replace("_", "-"), "--data", "patients.csv", "--components", "--out", "scored.csv")
    scored, expected = pd.read_csv("scored.csv"), pd.DataFrame([patient["expected"] for patient in VECTORS[key]])
    expected = expected.drop(columns="linear_predictor").dropna(axis=1).rename(columns={"probability": "risk"})
    assert len(expected.columns) > 0
    np.testing.assert_allclose(scored[expected.columns], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", "ABCD")
def test_risks_match_r_and_identical_rows_tie_exactly(name):
    risks = cpmregistry.predict(reference_model(name), pd.concat([rows(), rows()[::-1]]))["risk"].to_numpy()
    expected = EXPECTED["predict"]["values"][name]
    agree("predict", [*risks[:5], risks[:8000].sum()], [*expected["first_p"], expected["sum_p"]])
    assert (risks == risks[::-1]).all()


def test_predict_keeps_every_row_and_says_why_one_has_no_risk():
    frame = pd.DataFrame(
        {"age": [70, 12, None, 60], "ventilated": [None, 1, 1, 1], "admission": ["NO", "010", "urgent", "010"]},
        index=[7, 7, 2, 1],
    ).assign(risk="mine")
    scored = cpmregistry.predict(loaded(EXAMPLE), frame)
    np.testing.assert_allclose(scored["risk"], 1 / (1 + np.exp([2.6, np.nan, np.nan, 3.3])))
    assert scored["note"].fillna("").tolist() == ["", "Excluded: Under 18", "Not recorded: age", ""]
    assert scored.index.tolist() == [7, 7, 2, 1] and (scored["risk_original"] == "mine").all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"<84"', '"<83"', r"line 14: derived.points.bands.>=84: the bands '<83' and '>=84' leave a gap"),
        ('">=84"', '">84"', "line 14: .*leave a gap"),
        ('"<84"', '"<=84"', "line 14: .*overlap"),
        ('"<84"', "18 to <84", "line 13: .*below"),
        ('"<84"', "below 84", "line 13: .*not a band"),
        ("intercept", "intercpt", "line 17: intercpt: unknown key. Did you mean 'intercept'"),
        ("max: 120", "mx: 120", "line 5: inputs.age.mx: unknown key"),
        ("age - 60", "agee - 60", "line 9: .*Did you mean 'age'"),
        ("age - 60", "over_60", "line 9: .*depend on each other"),
        ("age - 60", "admission", "line 9: .*'admission' is text"),
        ("age < 18", "admission == 'urgnt'", "line 16: .*not a level.*'urgent'"),
        ("urgent: 0.4", "urgnt: 0.4", "line 21: .*not a level"),
        ("0.9", "nan", "line 20: .*finite"),
        ("0.9", "0,9", "line 20: .*number"),
        ("0.9", "", "line 20: .*no value"),
        ("ventilated: 0.9", "over_60: 0.9", "line 20: 'over_60' is given twice"),
        ("format: 1", "format: 2", "line 1: .*later release"),
        ("name: example", "name: &a example\ntitle: *a", "line 3: .*aliases"),
        ("name: example", "name: [example", "not valid YAML"),
    ],
)
def test_a_faulty_model_file_is_refused_with_its_line(old, new, message):
    with pytest.raises(CpmError, match=message):
        loaded(EXAMPLE.replace(old, new, 1))


def test_whole_number_bands_need_only_meet_at_integers():
    model = model_with(
        inputs={"gcs": {"type": "number", "min": 3, "max": 15, "whole": True}},
        derived={"points": {"of": "gcs", "bands": {"3 to 8": 2, "9": 1, "10 to 15": 0}}},
        score={"components": ["points"]},
    )
    assert cpmregistry.predict(model, pd.DataFrame({"gcs": [3, 8, 9, 10]}))["score"].tolist() == [2, 2, 1, 0]
    with pytest.raises(CpmError, match="whole numbers"):
        cpmregistry.predict(model, pd.DataFrame({"gcs": [8.5]}))


def test_rounding_error_does_not_move_a_value_across_a_band_edge():
    model = model_with(
        inputs={"x": {"type": "number"}},
        derived={"points": {"of": "x", "bands": {"<1.5": 0, "1.5 to <7.33": 1, ">=7.33": 2}}},
        score={"components": ["points"]},
    )
    assert 132.6 / 88.4 < 1.5
    assert cpmregistry.predict(model, pd.DataFrame({"y": [132.6]}), inputs={"x": "y / 88.4"})["score"][0] == 1
    assert cpmregistry.predict(model, pd.DataFrame({"x": np.float32([7.33])}))["score"][0] == 2


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.parametrize("name", shipped_paths())
def test_a_saved_model_is_the_same_model(name, suffix):
    model = cpmregistry.load_model(name)
    model.save(f"copy.{suffix}")
    assert cpmregistry.load_model(f"copy.{suffix}") == model


@given(st.floats(-1e100, 1e100), st.text(st.characters(exclude_categories=["C"]), min_size=1))
def test_any_coefficient_and_label_survive_saving(coefficient, label):
    levels = [f"{label} level number {i}, with spaces" for i in range(8)]
    inputs = {"x": {"type": "category", "label": label, "levels": levels}}
    model = model_with(inputs=inputs, coefficients={"x": dict.fromkeys(levels[1:], coefficient)})
    model.save("copy.yaml")
    assert cpmregistry.load_model("copy.yaml").sha256 == model.sha256
