"""Simulated audits for the demonstration. No real patient or hospital is behind them."""

import numpy as np
import pandas as pd

from cpmregistry.api.prediction import predict
from cpmregistry.spec.evaluation import logit
from cpmregistry.stats.basics import Floats, expit

# Odds ratios of the units that truly differ. The others vary only a little.
OUTLYING_ICUS = {"ICU 07": 2.0, "ICU 21": 1.55, "ICU 12": 0.5}


def intensive_care_audit(patients: int = 30_000, seed: int = 2006) -> pd.DataFrame:
    """Three years in 30 units. SAPS II over-predicts, is too extreme, and drifts further each year."""
    random = np.random.default_rng(seed)
    names = np.array([f"ICU {number:02}" for number in range(1, 31)])
    sizes = random.gamma(4, size=len(names))
    unit = random.choice(len(names), patients, p=sizes / sizes.sum())
    day = np.sort(random.integers(0, 1096, patients))
    illness = random.normal(random.normal(0, 0.2, len(names))[unit])

    def reading(typical: float, spread: float, with_illness: float, decimals: int = 0) -> Floats:
        return np.round(typical * np.exp(with_illness * illness + random.normal(0, spread, patients)), decimals)

    def sometimes(share: float | Floats) -> np.ndarray:
        return (random.random(patients) < share).astype(int)

    def measured(values: Floats, share: float) -> Floats:
        return np.where(sometimes(share), values, np.nan)

    ventilated = sometimes(expit(illness - 0.3))
    columns = {
        "icu": names[unit],
        "admitted": np.datetime64("2023-01-01") + day,
        "age": np.round(15 + 85 * random.beta(3.5, 2.8, patients)),
        "admission_type": random.choice(
            ["scheduled_surgical", "medical", "unscheduled_surgical"], patients, p=[0.25, 0.55, 0.2]
        ),
        "temperature_c_max": reading(37.7, 0.018, 0.008, 1),
        "ventilated_or_cpap": ventilated,
        "pao2_fio2_mmhg_min": np.where(ventilated, measured(reading(250, 0.3, -0.25), 0.99), np.nan),
        "urine_ml_24h": reading(1600, 0.45, -0.4),
        "urea_mmol_l": reading(7.5, 0.45, 0.35, 1),
        "bicarbonate_mmol_l_min": measured(reading(22, 0.12, -0.1), 0.93),
        "bilirubin_mg_dl_max": measured(reading(0.8, 0.65, 0.3, 1), 0.85),
        "gcs": np.clip(np.round(16.5 - 2.5 * illness - random.exponential(2.5, patients)), 3, 15),
        "aids": sometimes(0.004),
        "haematological_malignancy": sometimes(0.02),
        "metastatic_cancer": sometimes(0.035),
        "burns": sometimes(0.003),
        "cardiac_surgery": sometimes(0.01),
        "transferred_out": sometimes(0.02),
        "readmission": sometimes(0.035),
    }
    extremes: dict[str, tuple[tuple[float, float, float], tuple[float, float, float], int]] = {
        "heart_rate": ((72, 0.16, 0), (105, 0.15, 0.1), 0),
        "systolic_bp_mmhg": ((98, 0.13, -0.12), (150, 0.14, 0), 0),
        "wbc_1e9_l": ((9, 0.45, 0), (13, 0.35, 0.15), 1),
        "potassium_mmol_l": ((3.8, 0.1, 0), (4.4, 0.1, 0.04), 1),
        "sodium_mmol_l": ((136, 0.03, 0), (140, 0.025, 0.005), 0),
    }
    for name, (lowest, highest, decimals) in extremes.items():
        pair = np.sort([reading(*lowest, decimals), reading(*highest, decimals)], axis=0)
        columns |= {f"{name}_min": pair[0], f"{name}_max": pair[1]}
    frame = pd.DataFrame(columns)

    # Excluded patients die too, so score everyone as if no exclusion applied.
    everyone = {"age_years": "max(age, 18)", "bun_mg_dl_max": "urea_mmol_l * 2.8"}
    everyone |= {"pao2_fio2_mmhg_min": "coalesce(pao2_fio2_mmhg_min, 200)"}
    everyone |= dict.fromkeys(("burns", "cardiac_surgery", "transferred_out", "readmission"), "false")
    published = logit(predict("saps-ii", frame, inputs=everyone)["risk"].to_numpy())
    effects = [np.log(OUTLYING_ICUS[name]) if name in OUTLYING_ICUS else random.normal(0, 0.05) for name in names]
    died = sometimes(expit(-0.45 + 0.82 * published - 0.15 * day / 1096 + np.array(effects)[unit]))
    frame.insert(2, "status", np.where(sometimes(0.004), "", np.where(died, "Died", "Survived")))
    return frame.convert_dtypes()
