"""`site`: the registry as static pages for a committee."""

import os
import shutil
from pathlib import Path

from cpmregistry.api.models import Location
from cpmregistry.api.report import Written
from cpmregistry.api.versions import standing
from cpmregistry.disk import explained
from cpmregistry.errors import CpmError
from cpmregistry.naming import locate
from cpmregistry.progress import tracked
from cpmregistry.registry.archive import verify
from cpmregistry.registry.lineage import Lineage
from cpmregistry.registry.registry import Registry
from cpmregistry.registry.runs import result_of
from cpmregistry.registry.signatures import key_fingerprint
from cpmregistry.registry.versions import describe, model_of
from cpmregistry.report.files import Files, Printer, safe_stem
from cpmregistry.report.folder import ReportFolder
from cpmregistry.spec.difference import difference

_MARK = ".cpm-site"


def site(
    out: str | os.PathLike[str] = "cpm-site",
    *,
    pdf: bool = True,
    templates: str | os.PathLike[str] | None = None,
    registry: Location = None,
) -> Written:
    """Write the site, replacing an earlier one. It holds the committee's reports, so it is confidential."""
    folder, printer = Path(out), Printer(Path(templates) if templates else None, pdf)
    if folder.exists() and not (folder / _MARK).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CpmError(f"{out} exists and is not a site that was written here. Choose another folder.")
    with Registry.open(locate(registry)) as opened:
        verified, taken, files = verify(opened), set[str](), Files()
        homes = {name: safe_stem("model", name, taken) for name in sorted(opened.lineages)}
        shared = {"homes": homes, "head": verified.head, "today": opened.today}
        for name in tracked(homes, len(homes), "Models"):
            pages = _model_pages(opened, opened.lineages[name], printer, shared)
            files |= {f"{homes[name]}/{file}": content for file, content in pages.items()}
        files["index.html"] = printer.html(
            "site/catalogue.html.j2",
            models=[standing(opened.lineages[name], opened.today) for name in homes],
            reviewers={name: key_fingerprint(key) for name, key in opened.committee.keys.values()},
            committee=opened.committee,
            verified=verified,
            **shared,
        )
    with ReportFolder(folder, exact=True) as drafts, explained("write to", folder):
        drafts.draft(files | {_MARK: b""})
        for name in drafts.names:  # a site is made from the registry alone, so the old one need not be kept
            shutil.rmtree(folder / name) if (folder / name).is_dir() else (folder / name).unlink(missing_ok=True)
        drafts.publish()
    return Written(folder, (folder / "index.html",), printer.pdf_problem)


def _model_pages(registry: Registry, lineage: Lineage, printer: Printer, shared: dict[str, object]) -> Files:
    versions = [describe(registry, version) for version in lineage.versions]
    results = [result_of(registry, run) for run in lineage.runs]
    files = {
        f"report-{number}.html": printer.html("report.html.j2", result=result)
        for number, result in enumerate(results, 1)
    }
    for event, version in zip(lineage.versions, versions, strict=True):
        parent = registry.with_content(version.parents[0].sha256, lineage.name) if version.parents else None
        base = parent or lineage.in_force(registry.today)
        old = model_of(registry, base) if base and base is not event else None
        made_by = [number for number, run in enumerate(lineage.runs) if run.candidate == version.version]
        context: dict[str, object] = {
            "version": version,
            "base": base if old else None,
            "old": old,
            "changes": difference(old, version.model).changes if old else (),
            "result": results[made_by[-1]] if made_by else None,
            "report": made_by[-1] + 1 if made_by else None,
            "objections": lineage.objections(event, registry.today, registry.today)
            if version.status == "candidate"
            else [],
        }
        stem = f"version-{version.version}"
        if version.status == "candidate":
            files |= printer.document(stem, "site/version.html.j2", **context, **shared)
        else:
            files[f"{stem}.html"] = printer.html("site/version.html.j2", **context, **shared)
    context = {
        "versions": versions,
        "lineage": lineage,
        "standing": standing(lineage, registry.today),
        "with_pdf": printer.pdf,
    }
    return files | {"index.html": printer.html("site/model.html.j2", **context, **shared)}
