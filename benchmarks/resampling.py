"""Harrison's 200 splits, against the fastest of the peers, with the answers compared."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np

import cpmregistry
from benchmarks import peer as script
from benchmarks.cohorts import Shape
from benchmarks.timing import call, cpm, peer, process, report
from cpmregistry.cohort.loading import load_cohort
from cpmregistry.cohort.settings import DataSettings
from cpmregistry.hooks import Plugins
from cpmregistry.study.designs import random_split
from cpmregistry.study.plan import StrategyChoice
from cpmregistry.study.updating import Recipe

SPLITS = 200
LIBRARIES = ("scikit-learn", "scikit-learn-dense", "glum", "statsmodels")


def run() -> None:
    model, data = Shape().write(Path(), "harrison")
    for strategy, design, target in (("refit", "units", 10), ("logistic", "units", 4), ("refit", "bootstrap", 4)):
        fastest = _fastest_library(model, data, strategy, design)
        options = f"--outcome=died --unit=unit --strategy={strategy} --design={design} --splits={SPLITS} --json"
        ours = cpm("compare", model, "--data", data, *options.split())
        theirs = peer("compare", model, data, strategy, design, SPLITS, fastest)
        report(f"compare: {strategy}, {design}, against {fastest}", ours, theirs, times=target)
        answers = json.loads(theirs.output)
        for name, found in json.loads(ours.output)["results"][0]["metrics"].items():
            summary = np.median if found["statistic"] == "median" else np.mean
            if name in answers["scores"]:
                np.testing.assert_allclose(found["value"], summary(answers["scores"][name]), rtol=1e-5, atol=1e-7)
        gap = np.abs(_coefficients(model, data, strategy, design) - answers["coefficients"]).max()
        print(f"  The measures agree, and the coefficients of all splits differ by at most {gap:.0e}.")
        assert gap < 1e-6
    if shutil.which("Rscript"):
        seconds = float(process("Rscript", Path(__file__).with_name("peer.R"), data).output)
        print(f"R's glm takes {seconds:.2f} s a split for the refit alone.")


def _fastest_library(model: Path, data: Path, strategy: str, design: str) -> str:
    def seconds(library: str) -> float:
        work = partial(script.compare, str(model), str(data), strategy, design, library=library)
        return (call(partial(work, "11")).seconds - call(partial(work, "1")).seconds) / 10

    found = {library: seconds(library) for library in LIBRARIES}
    print("Seconds a split, with measures:", ", ".join(f"{name} {each:.3f}" for name, each in found.items()))
    return min(found, key=found.__getitem__)


def _coefficients(model_file: Path, data: Path, strategy: str, design: str) -> np.ndarray:
    """Of every split, fitted as `compare` fits them."""
    model, found = cpmregistry.load_model(model_file), []
    cohort = load_cohort(model, data, DataSettings(outcome="died", unit="unit"))[0]
    recipe, old = Recipe.chosen(StrategyChoice(name=strategy), Plugins.installed()), list(model.columns.values())
    for number in range(SPLITS):
        new = list(recipe.fit([model], cohort.draw(random_split(design, cohort, 1, number)[0])).model.columns.values())
        slope = new[1] / old[1]
        found.append(new if strategy == "refit" else [new[0] - slope * old[0], slope])
    return np.array(found)
