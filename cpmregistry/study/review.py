"""The whole study that a plan asks for."""

from collections.abc import Sequence
from datetime import UTC, datetime

from cpmregistry.cohort.account import Account
from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import CpmError
from cpmregistry.hooks import Plugins
from cpmregistry.spec.model import Model
from cpmregistry.study.comparison import Comparison, compare_updates
from cpmregistry.study.coverage import find_coverage
from cpmregistry.study.designs import hold_back
from cpmregistry.study.plan import Plan
from cpmregistry.study.recommendation import Check, Recommendation, calibration_checks, level_check, recommend
from cpmregistry.study.result import MetricDescription, Result, package_versions
from cpmregistry.study.units import Unit, audit_units
from cpmregistry.study.updating import Recipe
from cpmregistry.study.validation import Calibration, predict, refuse_backwards, validate


def review(
    plan: Plan, models: Sequence[Model], recipes: Sequence[Recipe], cohort: Cohort, account: Account, plugins: Plugins
) -> Result:
    model = models[0]
    if cohort.events in (0, cohort.patients):
        share = "None" if cohort.events == 0 else "All"
        problem = f"{share} of the {cohort.patients:,} patients had the outcome `{plan.data.outcome}`."
        raise CpmError(" ".join([problem, *account.notes, "Check how it is coded."]))
    validation, predictions = validate(model, cohort, account, plugins)
    refuse_backwards(predictions)
    units, dispersion = audit_units(cohort, predictions, plan.units, account) if cohort.units else ((), None)
    split = hold_back(cohort, plan.seed)
    comparison = compare_updates(models, recipes, cohort, split, plugins)
    checks = calibration_checks(validation.metrics, cohort.patients, comparison, plan.criteria)
    comparison, recommendation, candidate = _decide(plan, checks, comparison, models, recipes, cohort)
    metrics = plugins.metrics
    candidate_units: tuple[Unit, ...] = ()
    candidate_recent = None
    if candidate and cohort.units:
        candidate_units = audit_units(cohort, predict(candidate, cohort), plan.units, account)[0]
    if candidate and split.design == "time":
        ratio = metrics["oe_ratio"].estimate(predict(candidate, cohort.take(split.held_back)))
        candidate_recent = level_check(ratio, cohort.patients, plan.criteria)
    return Result(
        **dict(validation),
        format=1,
        plan=plan,
        run_at=datetime.now(UTC).replace(microsecond=0),
        model=model,
        calibration=Calibration.of(predictions),
        units=units,
        dispersion=dispersion,
        coverage=find_coverage(cohort),
        comparison=comparison,
        recommendation=recommendation,
        candidate=candidate,
        candidate_units=candidate_units,
        candidate_recent=candidate_recent,
        metric_descriptions={
            name: MetricDescription.of(metric, str(metrics.origins[name])) for name, metric in metrics.items.items()
        },
        fingerprint=cohort.fingerprint(model),
        packages=package_versions(),
    )


def _decide(
    plan: Plan,
    checks: Sequence[Check],
    comparison: Comparison,
    models: Sequence[Model],
    recipes: Sequence[Recipe],
    cohort: Cohort,
) -> tuple[Comparison, Recommendation, Model | None]:
    """Recommend, and fit the choice to every patient. If that fit is refused, choose again without it."""
    while True:
        recommendation = recommend(checks, comparison.in_use, comparison.trials, plan.criteria)
        if (position := recommendation.trial) is None:
            return comparison, recommendation, None
        try:
            return comparison, recommendation, recipes[position].fit_and_record(models, cohort).model
        except CpmError as error:
            trials = list(comparison.trials)
            trials[position] = trials[position].model_copy(
                update={"failure": f"On all patients: {error}", "gain": None}
            )
            comparison = comparison.model_copy(update={"trials": tuple(trials)})
