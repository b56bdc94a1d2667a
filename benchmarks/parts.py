"""Reading, scoring, the strategies and the registry, each on its own."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cpmregistry
from benchmarks.cohorts import Shape
from benchmarks.timing import call, cpm, report
from cpmregistry.api.simulated import cardiac_audit
from cpmregistry.cohort.loading import load_cohort
from cpmregistry.cohort.settings import DataSettings
from cpmregistry.hooks import Plugins
from cpmregistry.registry.registry import Registry
from cpmregistry.registry.versions import register

SU_SIX = ("intercept", "logistic", "refit", "dynamic", "average", "stack")


def reading() -> None:
    path, data = Shape(rows=10**6, measurements=24, indicators=12).write(Path(), "wide")
    model, settings = cpmregistry.load_model(path), DataSettings(outcome="died", unit="unit", date="admitted")
    ours, theirs = call(lambda: load_cohort(model, data, settings)), call(lambda: pd.read_csv(data))
    report("read and check 1,000,000 rows of 40 columns, against read_csv", ours, theirs)


def scoring() -> None:
    model, random, size = cpmregistry.load_model("apache-ii"), np.random.default_rng(0), 10**6
    columns: dict[str, object] = {}
    for name in model.scoring_inputs():
        spec = model.inputs[name]
        if spec.type == "number":
            columns[name] = random.uniform(*spec.bounds, size).round(0 if spec.whole else 2)
        else:
            levels = [level for level in spec.levels or () if not level.startswith(("postop", "elective", "emergency"))]
            columns[name] = random.choice(levels, size) if levels else random.random(size) < 0.2
    frame = pd.DataFrame(columns)
    report(
        "score 1,000,000 APACHE II patients from a DataFrame", call(lambda: cpmregistry.predict(model, frame)), under=2
    )


def strategies() -> None:
    patients = cardiac_audit(85_297, 38)
    update = partial(cpmregistry.update, data=patients, outcome="died", unit="hospital", date="operated")
    models, total = [cpmregistry.load_model(name) for name in ("euroscore-logistic", "euroscore-ii")], 0.0
    earlier = [update(models[0], data=cardiac_audit(60_000, 12, seed), strategy="refit", date=None) for seed in (1, 2)]
    for name, strategy in Plugins.installed().strategies.items.items():
        given = earlier if name.startswith("meta") else models if strategy.combines else models[:1]
        options = {"predictors": "poor_mobility,diabetes_on_insulin,nyha_class"} if "extend" in name else {}
        timed = call(partial(update, given, strategy=name, options=options))
        report(f"{name}: Su's size", timed, under=10)
        total += timed.seconds * (name in SU_SIX)
    print(f"  Su's six took {total:.2f} s together; the target is 5 s.")
    gaps = patients.mask(np.random.default_rng(0).random(patients.shape) < 0.01).assign(died=patients["died"])
    imputing = partial(cpmregistry.validate, models[1], gaps, outcome="died", missing_predictors="impute")
    report("validate with imputation: Su's size", call(imputing))


def registry() -> None:
    model = cpmregistry.load_model("euroscore-logistic")
    with Registry.open("many.db", writing=True) as opened:
        for number in range(10_000):
            register(opened, f"audit-{number % 4}", model.with_columns({"intercept": number / 1000}), "Benchmark")
    for command, target in (
        ("list", 1),
        ("show audit-1@2000", 1),
        ("history audit-1", 1),
        ("status", 1),
        ("verify", 5),
    ):
        report(f"{command}: 10,000 versions", cpm(*command.split(), "--registry=many.db"), under=target)
