"""`run`: carry out a plan, and tie the result to the registry and the report."""

import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path

from cpmregistry.api.models import Location, load_model, registered_name
from cpmregistry.cohort.loading import load_patients
from cpmregistry.cohort.reading import Data
from cpmregistry.hooks import Plugins
from cpmregistry.registry.events import Performance
from cpmregistry.registry.registry import Registry, locate
from cpmregistry.report.folder import ReportFolder
from cpmregistry.report.pages import report_files
from cpmregistry.spec.model import Sample
from cpmregistry.study.plan import read_plan
from cpmregistry.study.result import Result
from cpmregistry.study.review import review
from cpmregistry.study.updating import Recipe

log = logging.getLogger("cpmregistry")


@dataclass(frozen=True)
class Run:
    result: Result
    folder: Path
    files: tuple[Path, ...]
    pdf_problem: str | None  # why there is no PDF, if one was wanted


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
    recipes = [Recipe.chosen(choice, plugins) for choice in agreed.strategies]
    models = [load_model(name, registry=location, folder=home) for name in (agreed.model, *agreed.other_models)]
    for model in models:
        model.require_equation()

    log.info("Reading the data")
    source = home / Path(agreed.data.path).expanduser() if data is None else data
    predictors = list(dict.fromkeys(name for recipe in recipes for name in recipe.predictors))
    patients = load_patients(models, source, agreed.data, predictors)
    log.info("Validating the model and comparing updates")
    result = review(agreed, patients, recipes, plugins)

    log.info("Writing the report")
    default = home / "reports" / f"{agreed.name}-{result.run_at:%Y-%m-%d}"
    with ReportFolder(Path(out) if out else default, exact=bool(out)) as folder:
        # The report cites version numbers, so it is drafted inside the transaction that gives them out.
        with Registry.open(location, writing=True) as opened:
            result = _record(opened, result)
            files, pdf_problem = report_files(result, home / agreed.templates if agreed.templates else None, pdf)
            folder.draft(files)
        written = folder.publish()
    return Run(result, written[0].parent, tuple(written), pdf_problem)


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
    result = result.model_copy(update=registered)
    registry.record_run(result, data)
    return result
