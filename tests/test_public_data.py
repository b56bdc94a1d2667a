"""Real data sets, read in place."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cpm, cpm_json
from pypdf import PdfReader

import cpmregistry
from cpmregistry.records import readable_yaml

pytestmark = pytest.mark.external

SAPS_3 = {"saps3_score": "Saps3Points", "equation": "'global'"}
ORCHESTRA = {"outcome": "HospitalDischargeName", "unit": "Unit", "date": "UnitAdmissionDateTime", "inputs": SAPS_3}


def run(model, path, data, *options, **fields):
    plan = {"format": 1, "name": "real", "model": model, "data": {"path": str(path), **data}, **fields}
    Path("plan.yaml").write_text(readable_yaml(plan))
    return cpm_json("run", "plan.yaml", "--out", "out", *options)


def test_orchestra(public_data):
    result = run("saps-3", public_data / "orchestra_icu.csv.gz", ORCHESTRA)
    assert (result["patients"], result["events"], len(result["units"])) == (13_709, 1_493, 10)
    assert sum(unit["expected"] for unit in result["units"]) == pytest.approx(1929.6, abs=0.05)
    assert (result["first_date"], result["last_date"]) == ("2013-01-01", "2013-12-31")
    after_june = [unit for unit, counts in result["coverage"]["patients"].items() if not any(counts[6:])]
    assert after_june == ["A", "B", "C", "G", "H", "I"]
    first_page = " ".join(PdfReader("out/report.pdf").pages[0].extract_text().split())
    assert "no data for the last three months from units A, B, C, G, H, I and J" in first_page


def test_orchestra_risks_match_the_study_and_both_intercepts_are_given(public_data):
    path = public_data / "orchestra_icu.csv.gz"
    scored = cpmregistry.predict("saps-3", pd.read_csv(path), inputs=SAPS_3)
    np.testing.assert_allclose(100 * scored["risk"], scored["Saps3DeathProbabilityStandardEquation"], atol=0.005)
    metrics = cpmregistry.validate("saps-3", path, where="UnitAdmissionDateTime >= '2013-07-01'", **ORCHESTRA).metrics
    assert metrics["cox_alpha"].value == pytest.approx(-0.167, abs=5e-4)
    assert metrics["calibration_in_the_large"].value == pytest.approx(-0.468, abs=5e-4)


def test_international_stroke_trial(public_data):
    data = {"outcome": "ID14", "unit": "HOSPNUM", "inputs": {"probability": "EXPD14"}}
    result = run("supplied-risk", public_data / "ist.csv.gz", data)
    assert (result["patients"], result["events"], len(result["units"])) == (19_435, 1_781, 466)
    assert sum(unit["expected"] for unit in result["units"]) == pytest.approx(1830.1, abs=0.05)
    assert result["comparison"]["design"] == "units"
    pages = [page.extract_text() for page in PdfReader("out/report.pdf").pages]
    assert sum("Ratio to peers" in page for page in pages) >= 5  # the header repeats


EICU_PAIRS = {"heart_rate": "heartrate", "map_mmhg": "meanbp", "temperature_c": "temperature", "wbc_1e9_l": "wbc"}
EICU_PAIRS |= {"resp_rate": "respiratoryrate", "haematocrit_percent": "hematocrit", "creatinine_mg_dl": "creatinine"}
EICU_PAIRS |= {"sodium_mmol_l": "sodium", "albumin_g_dl": "albumin", "glucose_mg_dl": "glucose"}
EICU_INPUTS = {
    **{f"{name}_{end}": column for name, column in EICU_PAIRS.items() for end in ("min", "max")},
    **{"urine_ml_24h": "urine", "bun_mg_dl_max": "bun", "bilirubin_mg_dl_max": "bilirubin", "fio2": "fio2 / 100"},
    **{"pao2_mmhg": "pao2", "paco2_mmhg": "pco2", "gcs_eye": "eyes", "gcs_verbal": "verbal", "gcs_motor": "motor"},
    **{"ventilated": "vent", "chronic_dialysis": "dialysis", "elective_surgery": "coalesce(electivesurgery, 0)"},
    **{
        "hepatic_failure": "hepaticfailure",
        "metastatic_cancer": "metastaticcancer",
        "leukaemia_or_myeloma": "leukemia",
    },
    "age_years": "where(age == '> 89', 90, age)",
}


def test_the_apache_iii_physiology_score_equals_the_vendors(public_data):
    data = {"path": str(public_data / "eicu_demo/stays_joined.csv"), "outcome": "hospitaldischargestatus == 'Expired'"}
    data |= {"missing_codes": [-1], "inputs": EICU_INPUTS}
    Path("plan.yaml").write_text(
        readable_yaml({"format": 1, "name": "eicu", "model": "apache-iii-score", "data": data})
    )
    cpm("predict", "apache-iii-score", "--plan", "plan.yaml", "--components", "--out", "scored.csv")
    scored = pd.read_csv("scored.csv").query("acutephysiologyscore >= 0")
    assert len(scored) == 1797 and (scored["acute_physiology_score"] == scored["acutephysiologyscore"]).all()


@pytest.mark.parametrize("row", [1, 2, 3])
def test_synpm_models_import(public_data, row):
    model = cpmregistry.import_model(public_data / "synpm_logistic_models.csv", row=row)
    patients = pd.read_csv(public_data / "synpm_validation.csv").assign(Intercept=1)
    weights = pd.read_csv(public_data / "synpm_logistic_models.csv").iloc[row - 1].dropna()
    expected = 1 / (1 + np.exp(-(patients[weights.index] @ weights)))
    np.testing.assert_allclose(cpmregistry.predict(model, patients)["risk"], expected, rtol=0, atol=1e-12)


def test_cardiac_surgery_by_surgeon_from_day_numbers(public_data):
    data = {"outcome": "status == 1 and time <= 30", "unit": "surgeon", "date": "date('1991-12-31') + date"}
    data["inputs"] = {"parsonnet_score": "Parsonnet"}
    result = run("parsonnet-steiner-2000", public_data / "cardiacsurgery.csv", data, units={"charts": "all"})
    assert (result["patients"], result["events"], len(result["charts"])) == (5_595, 361, 7)
    assert (result["first_date"], result["last_date"]) == ("1992-01-01", "1998-12-31")
    baseline = cpmregistry.update(
        "parsonnet-steiner-2000", public_data / "cardiacsurgery.csv", strategy="refit", where="date <= 730", **data
    )
    assert list(baseline.columns.values()) == pytest.approx([-3.79276, 0.079905], abs=5e-6)
