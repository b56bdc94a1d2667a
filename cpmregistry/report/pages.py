"""Rendering a result through the templates."""

from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, FileSystemLoader, PackageLoader, PrefixLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from cpmregistry.errors import CpmError
from cpmregistry.records import readable_json, readable_yaml
from cpmregistry.report import figures, formats, summary, tables
from cpmregistry.report.fonts import font_faces
from cpmregistry.report.pdf import PdfUnavailable, pdf_of
from cpmregistry.spec import card
from cpmregistry.study.result import Result
from cpmregistry.words import counted, listed, printable

_FONT_MARK = "<style data-fonts></style>"


def report_files(result: Result, templates: Path | None, pdf: bool) -> tuple[dict[str, bytes], str | None]:
    """The files of a report by name, and why there is no PDF if one was wanted."""
    html = render("report.html.j2", templates, result=result)
    texts = {"report.html": html, "result.json": readable_json(result.to_dict())}
    texts["units.csv"] = tables.csv_text(*tables.unit_rows(result.units))
    if result.candidate:
        texts["candidate.yaml"] = readable_yaml(result.candidate.to_dict())
    files = {name: text.encode() for name, text in texts.items()}
    try:
        return ({"report.pdf": pdf_of(html)} if pdf else {}) | files, None
    except PdfUnavailable as error:
        return files, str(error)


def render(template: str, overrides: Path | None, **context: Any) -> str:
    if overrides and not overrides.is_dir():
        raise CpmError(f"There is no folder of templates at {overrides}.")
    built_in = PackageLoader("cpmregistry.templates", ".")
    loaders = [*([FileSystemLoader(overrides)] if overrides else []), built_in, PrefixLoader({"built-in": built_in})]
    environment = SandboxedEnvironment(
        loader=ChoiceLoader(loaders), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        name: getattr(formats, name) for name in ("number", "percent", "interval", "p_value", "day")
    }
    environment.filters |= {"counted": counted, "listed": listed, "exact": card.exact}
    environment.globals |= {"figures": figures, "summary": summary, "card": card, "tables": tables, "formats": formats}
    try:
        html = printable(environment.get_template(template).render(context, fonts=Markup(_FONT_MARK)))
    except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
        if overrides is None:
            raise
        where = f" ({error.name}, line {error.lineno})" if hasattr(error, "lineno") and hasattr(error, "name") else ""
        raise CpmError(f"A template in {overrides} cannot be rendered{where}: {error}.") from None
    return html.replace(_FONT_MARK, f"<style>{font_faces(html)}</style>", 1)
