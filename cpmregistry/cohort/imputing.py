"""One imputed data set for all the models. No outcome is consulted, so none can shape an expected risk."""

from collections.abc import Sequence

import numpy as np

from cpmregistry.cohort.screening import Screening
from cpmregistry.spec.gaps import gaps_that_matter
from cpmregistry.spec.model import Model
from cpmregistry.spec.scoring import Scorer
from cpmregistry.spec.values import Floats, Labels, Values, choose, is_missing
from cpmregistry.stats.imputation import chained_equations


def imputed_inputs(models: Sequence[Model], screenings: Sequence[Screening], seed: int) -> dict[str, Values]:
    """Every input, with the gaps that matter filled in the rows that any model applies to."""
    everyone, eligible = screenings[0].everyone, np.any([each.eligible for each in screenings], axis=0)
    inputs = {name: values for each in reversed(screenings) for name, values in each.everyone.inputs.items()}
    used = sorted({name for model in models for name in model.scoring_inputs()})
    columns = {name: _numbers(inputs[name]) for name in used if not is_missing(inputs[name])[eligible].all()}
    if not columns:
        return inputs
    # In an order of their own, so that sorting the file does not change who gets which value.
    keys = [] if everyone.dates is None else [everyone.dates]
    rows = np.flatnonzero(eligible)[np.lexsort([key[eligible] for key in (*keys, *columns.values())])]
    levels = [len(getattr(inputs[name], "levels", ())) for name in columns]
    filled = chained_equations([column[rows] for column in columns.values()], levels, np.random.default_rng(seed))
    drawn: dict[str, Values] = {}
    for name, column in zip(columns, filled, strict=True):
        whole, recorded = np.full(everyone.patients, -1.0), inputs[name]
        whole[rows] = column
        drawn[name] = Labels(whole.astype(np.int32), recorded.levels) if isinstance(recorded, Labels) else whole

    # Filling one gap can open another: a patient now taken as ventilated needs a blood gas.
    while gaps := [
        (name, wanted)
        for model, screening in zip(models, screenings, strict=True)
        for name, lacking in gaps_that_matter(Scorer(model, inputs, everyone.patients)).items()
        if name in drawn and (wanted := lacking & screening.eligible).any()
    ]:
        for name, wanted in gaps:
            inputs[name] = choose(wanted, drawn[name], inputs[name])
    return inputs


def _numbers(values: Values) -> Floats:
    return values.lookup(np.arange(len(values.levels), dtype=float)) if isinstance(values, Labels) else values
