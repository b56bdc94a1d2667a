"""`run`: carry out a plan, and tie the result to the registry and the report."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from cpmregistry.api.models import Location, load_model, registered_name
from cpmregistry.api.report import Written
from cpmregistry.cohort.loading import load_patients
from cpmregistry.cohort.reading import Data
from cpmregistry.errors import Stale
from cpmregistry.hooks import Plugins
from cpmregistry.progress import log
from cpmregistry.registry.events import Performance
from cpmregistry.registry.registry import Registry, locate
from cpmregistry.report.files import Press
from cpmregistry.report.folder import ReportFolder
from cpmregistry.spec.model import Sample
from cpmregistry.study.plan import read_plan
from cpmregistry.study.result import Earlier, Result
from cpmregistry.study.review import all_recipes, review
from cpmregistry.study.validation import find_overlap


@dataclass(frozen=True)
class Run(Written):
    result: Result


def run(
    plan: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    data: "Data | None" = None,
    pdf: bool = True,
    registry: Location = None,
    plugins: Plugins | None = None,
) -> Run:
    """Carry out a plan. `data` replaces the plan's file. If anything fails, nothing is written or registered."""
    home, agreed = Path(plan).parent, read_plan(Path(plan))
    location, plugins = locate(registry, home), plugins or Plugins.installed(home / file for file in agreed.plugins)
    recipes = all_recipes(agreed, plugins)
    models = [load_model(name, registry=location, folder=home) for name in (agreed.model, *agreed.other_models)]
    for model in models:
        model.require_equation()

    log.info("Reading the data")
    source = home / Path(agreed.data.path).expanduser() if data is None else data
    predictors = list(dict.fromkeys(name for recipe in recipes for name in recipe.predictors))
    fitted_until = max(filter(None, (model.fitted_until for model in models)), default=None)
    after = fitted_until if agreed.period == "after-fitting" else None
    patients = load_patients(models, source, agreed.data, predictors, after, agreed.subgroups)
    if agreed.period == "after-fitting" and find_overlap(models[0], patients.own()[0])[1]:
        raise Stale("The data are stale: they are the very patients that fitted the model.")
    log.info("Validating the model and comparing updates")
    result = review(agreed, patients, plugins)

    log.info("Writing the report")
    default = home / "reports" / f"{agreed.name}-{result.run_at:%Y-%m-%d}"
    with ReportFolder(Path(out) if out else default, exact=bool(out)) as folder:
        # The report cites version numbers, so it is drafted inside the transaction that gives them out.
        with Registry.open(location, writing=True) as opened:
            result = _record(opened, result)
            press = Press(result, home / agreed.templates if agreed.templates else None, pdf)
            folder.draft(press.planned())
        written = folder.publish()
    return Run(written[0].parent, tuple(written), press.pdf_problem, result)


def _record(registry: Registry, result: Result) -> Result:
    name, comparison = result.plan.name, result.comparison
    data = Sample(**{key: getattr(result, key) for key in Sample.model_fields})
    if reference := registered_name(result.plan.model):
        in_use = registry.find(*reference)
    else:
        in_use = registry.register(name, result.model, baseline=True, data=data, performance=Performance.of(result))
    registered = {"registered_model": registry.registration(in_use)}
    if result.candidate and (position := result.recommendation.trial) is not None:
        performance = Performance(
            basis=f"of the same strategy on patients held back by {comparison.design}",
            patients=comparison.held_back.patients,
            events=comparison.held_back.events,
            metrics=comparison.trials[position].metrics,
        )
        parents = {parent.sha256 for parent in result.candidate.updates[-1].parents}
        for other in result.other_models:
            if other.sha256 in parents and not registry.with_content(other.sha256):
                own_name = re.sub(r"[\W_]+", "-", other.name).strip("-")[:90]
                registry.register(own_name if own_name not in ("", name) else f"{name}-other", other)
        candidate = registry.register(name, result.candidate, performance=performance)
        registered["registered_candidate"] = registry.registration(candidate)
    runs = (run for run in reversed(registry.runs(name)) if run.data.fingerprint != result.fingerprint)
    earlier = next((Earlier.of(registry.result(run)) for run in runs), None)
    result = result.model_copy(update={**registered, "earlier": earlier})
    registry.record_run(result, data)
    return result
