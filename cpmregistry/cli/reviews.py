"""Commands that carry out a whole review."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import cpmregistry
from cpmregistry.cli.app import command, tell
from cpmregistry.cli.options import Json, Pdf, Registry

if TYPE_CHECKING:
    from cpmregistry.api.run import Run


@command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put everything.")] = Path("cpm-demo"),
    pdf: Pdf = True,
    as_json: Json = False,
) -> None:
    """Run the whole cycle on a simulated audit."""
    _show(cpmregistry.demo(out, pdf=pdf), as_json)
    tell(f"\nThe simulated data, the plan and the registry are in {out}. Start your own from {out / 'plan.yaml'}.")


@command()
def run(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="The plan file.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: reports/NAME-DATE beside the plan.")] = None,
    pdf: Pdf = True,
    registry: Registry = None,
    as_json: Json = False,
) -> None:
    """Carry out a plan: validate, update, register and report."""
    _show(cpmregistry.run(plan, out=out, pdf=pdf, registry=registry), as_json)


def _show(done: "Run", as_json: bool) -> None:
    from cpmregistry.cli import terminal, views
    from cpmregistry.report.summary import answers

    views.tell_account(done.result.cohort, filter(None, [*done.result.warnings, done.pdf_problem]))
    if as_json:
        terminal.print_json(done.result)
        tell(f"The report is in {done.folder}.")
        return
    for answer in answers(done.result):
        terminal.heading(f"{answer.question} {answer.headline}")
        terminal.say(" ".join(answer.sentences), indent="  ")
    terminal.heading("Written")
    for path in done.files:
        print(f"  {path}")
