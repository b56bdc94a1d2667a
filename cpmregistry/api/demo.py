"""`demo`: a simulated audit, run exactly as a user's would be."""

import os
from pathlib import Path

from cpmregistry.api.run import Run, run
from cpmregistry.api.simulated import intensive_care_audit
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
"""


def demo(out: str | os.PathLike[str] = "cpm-demo", *, pdf: bool = True) -> Run:
    """Write simulated data and a plan to `out`, and run the plan with a registry of its own."""
    folder = Path(out)
    files = {
        folder / "plan.yaml": PLAN,
        folder / "admissions.csv": intensive_care_audit().to_csv(index=False, lineterminator="\n"),
    }
    for path, text in files.items():
        with explained("read", path):
            if path.exists() and path.read_text("utf-8", "replace") != text:
                raise CpmError(f"{path} exists and is not the demo's. Choose another folder with --out.")
    for path, text in files.items():
        write_text(path, text)
    return run(folder / "plan.yaml", out=folder, registry=folder / DEFAULT_FILE, pdf=pdf)
