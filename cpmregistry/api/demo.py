"""`demo`: a simulated audit, run exactly as a user's would be."""

import os
from pathlib import Path
from typing import Literal

import pandas as pd

from cpmregistry.api.run import Run, run
from cpmregistry.api.simulated import cardiac_audit, intensive_care_audit
from cpmregistry.disk import explained, write_text
from cpmregistry.errors import CpmError
from cpmregistry.registry.registry import DEFAULT_FILE

PLAN = """\
# A simulated audit. Copy this file to start your own, and run it with: cpm run plan.yaml
format: 1
name: demo-icu                # versions are registered under this name
title: Intensive care audit
simulated: true               # remove this line for real data
model: saps-ii                # a shipped model, a model file, or a version such as demo-icu@2
data:
  path: admissions.csv        # relative to this plan
  outcome: status == 'Died'
  unit: icu
  date: admitted
  inputs:                     # the other inputs are columns with the model's own names
    age_years: age
    bun_mg_dl_max: urea_mmol_l * 2.8
every: 2 years
strategies: [intercept, logistic, refit]
subgroups:
  Age: {of: age, cuts: [45, 65, 80]}
  Admission: admission_type
"""

CARDIAC_PLAN = """\
# A simulated audit shaped like that of Su et al., with their six strategies.
format: 1
name: demo-cardiac
title: Cardiac surgery audit
simulated: true
model: euroscore-logistic
other_models: [euroscore-ii]
data:
  path: operations.csv
  outcome: died
  unit: hospital
  date: operated
every: 2 years
strategies: [intercept, logistic, refit, dynamic, {average: {weights: equal}}, stack]
designs: [time]               # Su's Table 2: every strategy on both models
backtest: intercept
subgroups: {Female: female == 1, Urgency: urgency}
public: true                  # also write the public edition
sheets: flagged               # and a one-page sheet for each flagged hospital
"""


def demo(
    out: str | os.PathLike[str] = "cpm-demo", *, audit: Literal["icu", "cardiac"] = "icu", pdf: bool = True
) -> Run:
    """Write simulated data and a plan to `out`, and run the plan with a registry of its own."""
    folder = Path(out)
    if audit == "cardiac":
        _write(folder, CARDIAC_PLAN, "operations.csv", cardiac_audit())
    else:
        _write(folder, PLAN, "admissions.csv", intensive_care_audit())
    return run(folder / "plan.yaml", out=folder, registry=folder / DEFAULT_FILE, pdf=pdf)


def _write(folder: Path, plan: str, name: str, patients: pd.DataFrame) -> None:
    files = {folder / "plan.yaml": plan, folder / name: patients.to_csv(index=False, lineterminator="\n")}
    for path, text in files.items():
        with explained("read", path):
            if path.exists() and path.read_text("utf-8", "replace") != text:
                raise CpmError(f"{path} exists and is not the demo's. Choose another folder with --out.")
    for path, text in files.items():
        write_text(path, text)
