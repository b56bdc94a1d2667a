"""Whole runs, with the PDF."""

from pathlib import Path
from typing import Any

from benchmarks.cohorts import Shape
from benchmarks.timing import Timed, cpm, report
from cpmregistry import load_model
from cpmregistry.records import readable_yaml


def write_plan(model: Path, data: Path, **further: Any) -> Path:
    roles = {"path": str(data), "outcome": "died", "unit": "unit", "date": "admitted"}
    plan = model.with_name(f"plan-{model.name}")
    plan.write_text(readable_yaml({"format": 1, "name": model.stem, "model": str(model), "data": roles, **further}))
    return plan


def run() -> None:
    model, data = Shape().write(Path(), "harrison")
    report("run: Harrison's size", cpm("run", write_plan(model, data)), under=10)
    first = load_model(model)
    for i in range(3):
        weights = {term: value for term, value in first.coefficients.items() if term != f"x{i}"}
        first.changed(name=f"rival-{i}", coefficients=weights).save(f"rival-{i}.yaml")
    study = write_plan(
        model,
        data,
        other_models=[f"rival-{i}.yaml" for i in range(3)],
        strategies=["logistic", "refit"],
        designs=[{"units": {"splits": 200}}, {"time": {"splits": 3}}],
        subgroups={"First": "x0", "Second": "f0", "Third": "f1", "Diagnosis": {"of": "diagnosis", "top": 5}},
    )
    report("run: Harrison's whole study", cpm("run", study), under=60)


def scale() -> None:
    found: list[Timed] = []
    for rows in (10**6, 10**7):
        found.append(cpm("run", write_plan(*Shape(rows=rows, units=1000).write(Path(), f"rows-{rows}", "parquet"))))
        report(f"run: {rows:,} rows, 1,000 units, Parquet", found[-1], under=120)
    growth = found[1].seconds / found[0].seconds, found[1].gigabytes / found[0].gigabytes
    print("  Time grew {:.1f}-fold and memory {:.1f}-fold; the targets are 12-fold and 4 GB.".format(*growth))
