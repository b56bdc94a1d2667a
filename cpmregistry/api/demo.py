"""`demo`: a simulated audit, run exactly as a user's would be."""

import os
from pathlib import Path
from typing import Literal

import pandas as pd

from cpmregistry.api.governance import approve
from cpmregistry.api.run import Run, run
from cpmregistry.api.simulated import cardiac_audit, intensive_care_audit
from cpmregistry.api.site import site
from cpmregistry.disk import explained, write_text
from cpmregistry.errors import CpmError
from cpmregistry.naming import DEFAULT_REGISTRY
from cpmregistry.progress import log
from cpmregistry.registry.registry import Registry

_STATISTICIAN = "Simulated statistician"

PLAN = """\
# A simulated audit. Copy this file to start your own, and run it with: cpm run plan.yaml
format: 1
name: demo-icu                # versions are registered under this name
title: Intensive care audit
simulated: true               # remove this line for real data
model: saps-ii                # the baseline, used until a version is approved
data:
  path: admissions.csv        # relative to this plan
  outcome: status == 'Died'
  unit: icu
  date: admitted
  inputs:                     # the other inputs are columns with the model's own names
    age_years: age
    bun_mg_dl_max: urea_mmol_l * 2.8
every: 3 years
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
    plan, registry = folder / "plan.yaml", folder / DEFAULT_REGISTRY
    if audit == "cardiac":
        _prepare(folder, CARDIAC_PLAN, {"operations.csv": cardiac_audit()})
        return run(plan, out=folder, by=_STATISTICIAN, registry=registry, pdf=pdf)
    patients = intensive_care_audit()
    _prepare(
        folder, PLAN, {"admissions.csv": patients, "admissions-to-2022.csv": patients[patients["admitted"] < "2023"]}
    )
    first = run(
        plan,
        data=folder / "admissions-to-2022.csv",
        out=folder / "first-review",
        by=_STATISTICIAN,
        registry=registry,
        pdf=pdf,
    )
    log.info("Approving %s, and reviewing it three years later", first.result.registered_candidate)
    reason = "It corrects the drift that the first review found."
    approve(
        str(first.result.registered_candidate),
        by="Simulated committee",
        reason=reason,
        effective="2023-01-01",
        registry=registry,
    )
    second = run(plan, out=folder, by=_STATISTICIAN, registry=registry, pdf=pdf)
    site(folder / "site", pdf=pdf, registry=registry)
    return second


def _prepare(folder: Path, plan: str, tables: dict[str, pd.DataFrame]) -> None:
    """Write the demo's files. An earlier demo's registry is set aside, and anyone else's files stop it."""
    files = {folder / "plan.yaml": plan}
    files |= {folder / name: table.to_csv(index=False, lineterminator="\n") for name, table in tables.items()}
    for path, text in files.items():
        with explained("read", path):
            if path.exists() and path.read_text("utf-8", "replace") != text:
                raise CpmError(f"{path} exists and is not the demo's. Choose another folder with --out.")
    if (registry := folder / DEFAULT_REGISTRY).exists():
        with Registry.open(registry) as opened:
            if any(event.name != "euroscore-ii" and not event.name.startswith("demo-") for event in opened.events):
                raise CpmError(f"{registry} holds more than the demo. Choose another folder with --out.")
        with explained("move", registry):
            (folder / "earlier").mkdir(exist_ok=True)
            registry.rename(folder / "earlier" / f"registry-{opened.head[:12]}.db")
    for path, text in files.items():
        write_text(path, text)
