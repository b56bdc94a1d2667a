"""`run`: carry out a plan, and tie the result to the registry and the report."""

import logging
import os
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, overload

from cpmregistry.api.models import Location, load_model, registered_name
from cpmregistry.api.report import Written
from cpmregistry.cohort.loading import Patients, load_patients
from cpmregistry.cohort.reading import Data
from cpmregistry.errors import CpmError, Stale
from cpmregistry.hooks import Plugins
from cpmregistry.naming import locate
from cpmregistry.progress import log
from cpmregistry.records import Record
from cpmregistry.registry.events import Registered
from cpmregistry.registry.lineage import Lineage
from cpmregistry.registry.registry import Registry
from cpmregistry.registry.runs import already_reviewed, record_run
from cpmregistry.registry.versions import model_of
from cpmregistry.report.folder import ReportFolder
from cpmregistry.schedule import due_after
from cpmregistry.spec.model import Model
from cpmregistry.spec.values import day_number
from cpmregistry.study.parallel import using
from cpmregistry.study.plan import Plan, read_plan
from cpmregistry.study.recommendation import calibration_fails
from cpmregistry.study.result import Result
from cpmregistry.study.review import all_recipes, review
from cpmregistry.study.validation import find_overlap, predict

_FEWEST_EXPECTED_FOR_DRIFT = 100
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run(Written):
    result: Result


class Skipped(Record):
    """A scheduled run that had nothing to do."""

    status: Literal["not-due", "stale"]
    reason: str
    due: date | None = None


@overload
def run(
    plan: PathLike,
    *,
    if_due: Literal[False] = False,
    out: PathLike | None = None,
    data: "Data | None" = None,
    pdf: bool = True,
    by: str | None = None,
    workers: int | str | None = None,
    registry: Location = None,
    plugins: Plugins | None = None,
) -> Run: ...


@overload
def run(
    plan: PathLike,
    *,
    if_due: bool,
    out: PathLike | None = None,
    data: "Data | None" = None,
    pdf: bool = True,
    by: str | None = None,
    workers: int | str | None = None,
    registry: Location = None,
    plugins: Plugins | None = None,
) -> Run | Skipped: ...


def run(
    plan: PathLike,
    *,
    if_due: bool = False,
    out: PathLike | None = None,
    data: "Data | None" = None,
    pdf: bool = True,
    by: str | None = None,
    workers: int | str | None = None,
    registry: Location = None,
    plugins: Plugins | None = None,
) -> Run | Skipped:
    """Carry out a plan. `data` replaces the plan's file. If anything fails, nothing is written or registered."""
    home, agreed = Path(plan).parent, read_plan(Path(plan))
    location = locate(registry, home)
    with Registry.open(location) as opened:
        lineage, today = opened.lineage_or_new(agreed.name), opened.today
        in_use = _version_in_use(opened, agreed)
        model = model_of(opened, in_use) if in_use else load_model(agreed.model, folder=home)
    waiting = _not_due(agreed, lineage, today) if if_due else None
    if waiting and not _watching_for_drift(agreed, lineage, today):
        return waiting

    plugins = plugins or Plugins.installed(home / file for file in agreed.plugins)
    models = [model, *(load_model(name, registry=location, folder=home) for name in agreed.other_models)]
    try:
        log.log(logging.DEBUG if waiting else logging.INFO, "Reading the data")
        patients = patients_of(agreed, models, agreed.data.located(home) if data is None else data, plugins)
        if waiting and not _has_drifted(agreed, lineage, patients, plugins):
            return waiting
        if if_due:
            _refuse_stale(lineage, patients)
        log.info("Validating the model and comparing updates")
        with using(workers):
            result = review(agreed, patients, plugins)

        log.info("Writing the report")
        from cpmregistry.report.files import Press  # slow to import, and a scheduled run is seldom due

        default = home / "reports" / f"{agreed.name}-{result.run_at:%Y-%m-%d}"
        with ReportFolder(Path(out) if out else default, exact=bool(out)) as folder:
            # The report cites version numbers, so it is drafted inside the transaction that gives them out.
            with Registry.open(location, writing=True) as opened:
                if if_due:  # an overlapping run may have finished meanwhile
                    _refuse_stale(opened.lineage_or_new(agreed.name), patients)
                result = record_run(opened, result, in_use and opened.find(in_use.name, str(in_use.version)), by)
                press = Press(result, home / agreed.templates if agreed.templates else None, pdf)
                folder.draft(press.planned())
            written = folder.publish()
    except Stale as stale:
        if not if_due:
            raise
        return waiting or Skipped(status="stale", reason=str(stale))
    return Run(written[0].parent, tuple(written), press.pdf_problem, result)


def patients_of(plan: Plan, models: list[Model], data: Data, plugins: Plugins) -> Patients:
    """The patients that a run judges: by default, none that fitted any of the models."""
    predictors = list(dict.fromkeys(name for recipe in all_recipes(plan, plugins) for name in recipe.predictors))
    for model in models:
        model.require_equation()
    fresh_only = plan.period == "after-fitting"
    after = max(filter(None, (model.fitted_until for model in models)), default=None) if fresh_only else None
    patients = load_patients(models, data, plan.data, predictors, after, plan.subgroups)
    if fresh_only and find_overlap(models[0], patients.own()[0])[1]:
        raise Stale("The data are stale: they are the very patients that fitted the model.")
    return patients


def _version_in_use(registry: Registry, plan: Plan) -> Registered | None:
    """The approved version; before any approval, the plan's model if that is a registered one."""
    lineage = registry.lineage_or_new(plan.name)
    if any(ruling.effective <= registry.today for ruling in lineage.rulings):
        return registry.find(plan.name, "current")
    reference = registered_name(plan.model)
    return registry.find(*reference) if reference else None


def _not_due(plan: Plan, lineage: Lineage, today: date) -> Skipped | None:
    if plan.every is None:
        raise CpmError("The plan needs `every`, such as `every: 2 years`, to say when a review is due.")
    last = lineage.last_review
    due = last and due_after(plan.every, last.recorded_at.date())
    return (
        Skipped(status="not-due", reason=f"The next review is due on {due}.", due=due) if due and due > today else None
    )


def _watching_for_drift(plan: Plan, lineage: Lineage, today: date) -> bool:
    """Not while the last review's candidate awaits a decision: that drift is already known."""
    last = lineage.last_review
    undecided = last and last.candidate and lineage.status(lineage.versions[last.candidate - 1], today) == "candidate"
    return plan.review_on_drift and not undecided


def _has_drifted(plan: Plan, lineage: Lineage, patients: Patients, plugins: Plugins) -> bool:
    cohort, last = patients.own()[0], lineage.last_review
    if cohort.dates is None or last is None or last.data.last_date is None:
        raise CpmError("review_on_drift needs each patient's date, to tell which patients are new.")
    predictions = predict(patients.models[0], cohort.take(cohort.dates > day_number(last.data.last_date)))
    drifted = predictions.risks.sum() >= _FEWEST_EXPECTED_FOR_DRIFT and calibration_fails(
        predictions, plan.criteria, plugins
    )
    if drifted:
        log.info("The model has drifted since the last review, which brings this one forward")
    return bool(drifted)


def _refuse_stale(lineage: Lineage, patients: Patients) -> None:
    if lineage.runs and (seen := already_reviewed(lineage, patients.own()[0].sample(patients.models[0]))):
        raise Stale(f"The data are stale: they hold nothing new since the review of {seen.recorded_at:%Y-%m-%d}.")
