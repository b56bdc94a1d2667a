"""The contract. Each check takes a strategy (and its options) or a metric, and may raise AssertionError."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpmregistry.errors import NotEstimable
from cpmregistry.hooks import Estimate, Floats, Metric, Model, Predictions, Strategy
from cpmregistry.kit.example import example, example_rows
from cpmregistry.records import read_record
from cpmregistry.spec.values import Labels

Given = Mapping[str, Any] | None


def _require(condition: object, problem: str) -> None:
    if not condition:  # not `assert`, which python -O removes
        raise AssertionError(problem)


def _risks_after(strategy: Strategy, options: Given, rows: pd.DataFrame) -> Floats:
    recipe, models, cohort = example(strategy, options, rows)
    model = strategy.fit(recipe.given(models), cohort, recipe.options).model
    return example(strategy, options, example_rows())[2].risks(model)


def describes_itself(strategy: Strategy, options: Given = None) -> None:
    _require(
        all(getattr(strategy, key, "") for key in ("name", "label", "description")),
        "Give a name, label and description.",
    )
    _require(all(field.description for field in strategy.options.model_fields.values()), "Describe every option.")
    recipe, models, cohort = example(strategy, options, example_rows())
    update = recipe.fit(models, cohort)
    _require(
        update.summary.endswith(".") and update.parameters >= 0, "Give a summary sentence and a count of parameters."
    )


def leaves_its_arguments_unchanged(strategy: Strategy, options: Given = None) -> None:
    recipe, models, cohort = example(strategy, options, example_rows())

    def snapshot() -> list[object]:
        arrays = [cohort.outcome, cohort.dates, cohort.units, *cohort.inputs.values(), cohort.risks(models[0])]
        return [
            *(m.sha256 for m in models),
            *(np.array(a.codes if isinstance(a, Labels) else a).tobytes() for a in arrays),
        ]

    before = snapshot()
    strategy.fit(recipe.given(models), cohort, recipe.options)
    _require(snapshot() == before, "It changed a model or the cohort.")


def is_repeatable(strategy: Strategy, options: Given = None) -> None:
    first, second = (_risks_after(strategy, options, example_rows()) for _ in range(2))
    _require(np.array_equal(first, second), "Two fits to the same patients differ. Seed anything random.")


def ignores_row_order(strategy: Strategy, options: Given = None) -> None:
    risks = [_risks_after(strategy, options, rows) for rows in (example_rows(), example_rows()[::-1])]
    _require(np.allclose(risks[0], risks[1], rtol=0, atol=1e-6), "The order of the rows changes the result.")


def gives_a_model_that_stands_alone(strategy: Strategy, options: Given = None) -> None:
    recipe, models, cohort = example(strategy, options, example_rows())
    model = recipe.fit_and_record(models, cohort).model
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.yaml"))
        loaded = read_record(Model, path)
    _require(loaded.sha256 == model.sha256, "The model changes when it is saved and loaded.")
    risks = cohort.risks(loaded)
    _require(((risks >= 0) & (risks <= 1)).all(), "Some risks are missing or outside 0 to 1.")
    stale = model.covariance == models[0].covariance and model.columns != models[0].columns
    _require(not stale, "The old covariance was kept beside new coefficients. Use Model.with_columns.")


def answers_clearly_without_events(strategy: Strategy, options: Given = None) -> None:
    recipe, models, cohort = example(strategy, options, example_rows().assign(died=False))
    try:
        strategy.check_needs(recipe.given(models), cohort, recipe.options)
        model = strategy.fit(recipe.given(models), cohort, recipe.options).model
    except NotEstimable:
        return
    _require((cohort.risks(model) > 0).all(), "With no events it must raise NotEstimable, or give risks above 0.")


def _predictions(order: slice = slice(None), events: bool = True) -> Predictions:
    random = np.random.default_rng(0)
    risks = random.beta(1, 5, 1000).round(2).clip(0.01)
    return Predictions.from_risks(((random.random(1000) < risks) * events)[order], risks[order].copy())


def _value(metric: Metric, predictions: Predictions) -> Estimate:
    answer = metric.compute(predictions)
    return answer if isinstance(answer, Estimate) else Estimate(value=answer)


def gives_a_number_within_its_interval(metric: Metric) -> None:
    found = _value(metric, _predictions())
    ordered = [x for x in (found.lower, found.value, found.upper) if x is not None]
    _require(found.value is not None and ordered == sorted(ordered), "Give a value, inside its interval if it has one.")
    _require(found.p is None or 0 <= found.p <= 1, "P must be from 0 to 1.")


def leaves_the_predictions_unchanged(metric: Metric) -> None:
    metric.compute(used := _predictions())
    same = (
        np.array_equal(getattr(used, key), getattr(_predictions(), key)) for key in ("outcome", "risks", "log_odds")
    )
    _require(all(same), "It changed the predictions.")


def is_repeatable_in_any_row_order(metric: Metric) -> None:
    forward, backward = (_value(metric, _predictions(slice(None, None, step))).value or 0 for step in (1, -1))
    _require(np.isclose(forward, backward, rtol=1e-8), "The order of the rows, or chance, changes the value.")


def is_finite_or_explained_without_events(metric: Metric) -> None:
    try:
        _value(metric, _predictions(events=False))
    except NotEstimable:
        return
    except ValueError:
        raise AssertionError("With no events it must give a finite value, or raise NotEstimable.") from None


STRATEGY_CHECKS: list[Callable[..., None]] = [
    describes_itself,
    leaves_its_arguments_unchanged,
    is_repeatable,
    ignores_row_order,
    gives_a_model_that_stands_alone,
    answers_clearly_without_events,
]
METRIC_CHECKS: list[Callable[..., None]] = [
    gives_a_number_within_its_interval,
    leaves_the_predictions_unchanged,
    is_repeatable_in_any_row_order,
    is_finite_or_explained_without_events,
]
