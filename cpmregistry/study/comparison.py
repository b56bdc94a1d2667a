"""Fitting each strategy on some patients and scoring it on the others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Self

import numpy as np

from cpmregistry.cohort.account import Loss
from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import CpmError, NotEstimable
from cpmregistry.hooks import Estimate, Plugins, Series, Table, recalibrated
from cpmregistry.records import Record
from cpmregistry.spec.model import Model
from cpmregistry.stats.basics import Floats, mean_and_se
from cpmregistry.study.designs import DesignName, Split
from cpmregistry.study.updating import Recipe
from cpmregistry.study.validation import Calibration, measure, predict


class Part(Record):
    patients: int
    events: int
    units: int | None = None
    first_date: date | None = None
    last_date: date | None = None

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        first, last = cohort.window or (None, None)
        units = None if cohort.units is None else int(np.count_nonzero(cohort.units.counts()))
        return cls(patients=cohort.patients, events=cohort.events, units=units, first_date=first, last_date=last)


class Trial(Record):
    """One model on the held-back patients. Differences in log loss are paired, patient by patient."""

    strategy: str | None  # None is the model in use, unchanged
    label: str
    description: str = ""
    plugin: str | None = None
    failure: str | None = None
    summary: str | None = None
    parameters: int = 0
    held: tuple[str, ...] = ()
    tables: tuple[Table, ...] = ()
    series: tuple[Series, ...] = ()
    metrics: dict[str, Estimate] = {}
    calibration: Calibration | None = None
    log_loss: float | None = None
    gain: Estimate | None = None  # over the model in use
    behind_best: Estimate | None = None  # the best of the updates


class Comparison(Record):
    design: DesignName
    fitting: Part
    held_back: Part
    not_common: tuple[Loss, ...] = ()  # patients whom a further model or new predictor leaves out
    undated: int  # on neither side
    only_fitting: tuple[str, ...]  # units with no held-back patients
    only_held_back: tuple[str, ...]
    in_use: Trial
    trials: tuple[Trial, ...]


def compare_updates(
    models: Sequence[Model], recipes: Sequence[Recipe], cohort: Cohort, split: Split, plugins: Plugins
) -> Comparison:
    fitting, held_back = cohort.take(split.fitting), cohort.take(split.held_back)

    def scored(trial: Trial, model: Model) -> tuple[Trial, Floats]:
        predictions = predict(model, held_back)
        scores = {
            "metrics": measure(predictions, plugins),
            "calibration": Calibration.of(predictions),
            "log_loss": float(predictions.log_losses.mean()),
        }
        return trial.model_copy(update=scores), predictions.log_losses

    def tried(recipe: Recipe) -> tuple[Trial, Floats | None]:
        trial = Trial(
            strategy=recipe.strategy.name,
            label=recipe.label,
            description=recipe.strategy.description,
            plugin=str(recipe.origin),
        )
        try:
            if not held_back.events:
                raise NotEstimable("None of the held-back patients had the outcome. Is their follow-up complete?")
            update = recipe.fit(models, fitting)
            if np.isnan(held_back.risks(update.model)).any():
                raise NotEstimable("Its model cannot score every held-back patient.")
        except CpmError as error:
            return trial.model_copy(update={"failure": str(error)}), None
        facts = {"summary": update.summary, "parameters": update.parameters, "held": tuple(update.held)}
        facts |= {"tables": tuple(update.tables), "series": tuple(update.series)}
        return scored(trial.model_copy(update=facts), update.model)

    in_use, losses_in_use = scored(Trial(strategy=None, label="Model in use"), models[0])
    outcomes = [tried(recipe) for recipe in recipes]
    best = min((losses for _, losses in outcomes if losses is not None), key=np.mean, default=losses_in_use)
    trials = [
        trial
        if losses is None
        else trial.model_copy(update={"gain": _paired(losses_in_use, losses), "behind_best": _paired(losses, best)})
        for trial, losses in outcomes
    ]
    by_time = split.design == "time"
    return Comparison(
        design=split.design,
        fitting=Part.of(fitting),
        held_back=Part.of(held_back),
        undated=cohort.patients - fitting.patients - held_back.patients,
        only_fitting=_units_only_in(fitting, held_back) if by_time else (),
        only_held_back=_units_only_in(held_back, fitting) if by_time else (),
        in_use=in_use,
        trials=tuple(trials),
    )


def gains_from_other_models(
    models: Sequence[Model], chosen: Recipe | None, cohort: Cohort, split: Split
) -> Iterator[tuple[Model, Estimate]]:
    """The share by which each further model, recalibrated, lowers log loss below that of what is recommended."""
    fitting, held_back = cohort.take(split.fitting), cohort.take(split.held_back)
    with suppress(CpmError):
        own = predict(chosen.fit(models, fitting).model if chosen else models[0], held_back).log_losses
        for model in models[1:]:
            with suppress(CpmError):
                other = predict(recalibrated(model, fitting)[0], held_back).log_losses
                yield model, _paired(own / own.mean(), other / own.mean())


def _paired(first: Floats, second: Floats) -> Estimate:
    return Estimate.wald(*mean_and_se(first - second))


def _units_only_in(part: Cohort, other: Cohort) -> tuple[str, ...]:
    if part.units is None or other.units is None:
        return ()
    only = (part.units.counts() > 0) & (other.units.counts() == 0)
    return tuple(part.units.levels[code] for code in np.flatnonzero(only))
