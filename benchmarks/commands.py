"""Each command and its Python call, on shapes other than the one that was tuned for."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cpmregistry
from benchmarks import peer as script
from benchmarks.cohorts import Shape
from benchmarks.reviews import write_plan
from benchmarks.timing import call, cpm, peer, report

SHAPES = {
    "5,000 rows": Shape(rows=5000, units=12, diagnoses=10, seed=1),
    "2% mortality": Shape(level=-5.2, seed=2),
    "1,000 units": Shape(units=1000, seed=3),
    "300 columns": Shape(measurements=100, indicators=10, diagnoses=190, seed=4),
    "heavy ties": Shape(rows=500_000, measurements=1, indicators=2, diagnoses=4, decimals=0, seed=5),
}
VERBS: dict[str, dict[str, Any]] = {
    "predict": {},
    "validate": {},
    "units": {},
    "update": {"strategy": "refit"},
    "compare": {"strategy": "refit", "design": "units", "splits": 50},
    "backtest": {},
}


def run() -> None:
    report("--help", cpm("--help"), under=0.3)
    for number, (label, shape) in enumerate(SHAPES.items()):
        model, data = shape.write(Path(), f"shape-{number}")
        plan = write_plan(model, data)
        for verb, options in VERBS.items():
            flags = [f"--{key}={value}" for key, value in options.items()] + ["--out=new.yaml"] * (verb == "update")
            ours = cpm(verb, model, "--plan", plan, *flags, *["--json"] * (verb == "validate"))
            theirs = peer(verb, model, data) if verb in ("validate", "update") else None
            report(f"{verb}: {label}", ours, theirs, under=1 if verb == "validate" and not number else None)
            if theirs and verb == "validate":
                for name, value in json.loads(theirs.output).items():
                    np.testing.assert_allclose(json.loads(ours.output)["metrics"][name]["value"], value, 1e-6, 1e-9)
            own = call(partial(getattr(cpmregistry, verb), model, plan=plan, **options))
            report("  in Python", own, theirs and call(partial(getattr(script, verb), str(model), str(data))))
        report(f"run: {label}", cpm("run", plan))
