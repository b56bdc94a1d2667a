"""Commands of the committee."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import cpmregistry
from cpmregistry.cli.app import app, command, tell
from cpmregistry.cli.options import Json, Pdf, Registry, VersionArgument

Who = Annotated[str, typer.Option("--by", metavar="WHO", help="The person who decided.")]
Voter = Annotated[str | None, typer.Option("--by", metavar="WHO", help="The reviewer who votes for this.")]
Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why.")]
Key = Annotated[Path | None, typer.Option("--key", metavar="FILE", envvar="CPM_KEY", help="Your OpenSSH private key.")]
Effective = Annotated[str | None, typer.Option("--effective", metavar="DATE", help="May be past. Default: today.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]
_NO_REASON = "No reason was given."


def _passphrase() -> str:
    given = os.environ.get("CPM_KEY_PASSPHRASE")
    return given or (typer.prompt("Passphrase", hide_input=True, err=True) if sys.stdin.isatty() else "")


def _decide(verb: str, version: str, as_json: bool, **given: Any) -> None:
    from cpmregistry.cli import terminal

    found = getattr(cpmregistry, verb)(version, passphrase=_passphrase, **given)
    if as_json:
        return terminal.print_json(found)
    terminal.say(found.decisions[-1].in_words())
    standing = "is in force" if found.in_force else "is not in force today"
    if verb == "approve" and found.effective != found.decisions[-1].effective:
        standing += f"; it counts from {found.effective}, the latest date that an approver gave"
    awaited = f"needs {found.approvals_awaited} more approval(s)" if found.approvals_awaited else standing
    return terminal.say(f"{found} ({found.status}) {awaited}.")


@command()
def approve(
    version: VersionArgument,
    by: Who,
    reason: Reason,
    effective: Effective = None,
    override: Annotated[
        bool, typer.Option("--override", help="Approve despite an objection, and record that.")
    ] = False,
    key: Key = None,
    registry: Registry = None,
    as_json: Json = False,
) -> None:
    """Put a version in force."""
    _decide(
        "approve",
        version,
        as_json,
        by=by,
        reason=reason,
        effective=effective,
        override=override,
        key=key,
        registry=registry,
    )


def _plain_decision(verb: str, summary: str) -> None:
    def decide(
        version: VersionArgument,
        by: Who,
        reason: Reason,
        effective: Effective = None,
        key: Key = None,
        registry: Registry = None,
        as_json: Json = False,
    ) -> None:
        _decide(verb, version, as_json, by=by, reason=reason, effective=effective, key=key, registry=registry)

    decide.__doc__ = summary
    command(verb)(decide)


_plain_decision("reject", "Turn a candidate down.")
_plain_decision("retire", "End the version in force, leaving none.")


@command()
def reviewers(
    enrol: Annotated[tuple[str, Path] | None, typer.Option(metavar="NAME KEY.pub", help="Add a reviewer.")] = None,
    remove: Annotated[str | None, typer.Option(metavar="NAME", help="Remove a reviewer.")] = None,
    require: Annotated[int | None, typer.Option(min=1, help="How many reviewers must approve.")] = None,
    by: Voter = None,
    reason: Reason = _NO_REASON,
    key: Key = None,
    registry: Registry = None,
    as_json: Json = False,
) -> None:
    """List the reviewers, or vote to change them."""
    from cpmregistry.cli import terminal

    found = cpmregistry.reviewers(
        enrol=enrol,
        remove=remove,
        require=require,
        by=by,
        reason=reason,
        key=key,
        passphrase=_passphrase,
        registry=registry,
    )
    if as_json:
        return terminal.print_json(found)
    if not found.reviewers:
        return terminal.say("No reviewer is enrolled, so decisions are unsigned.")
    terminal.table(["Reviewer", "Key"], found.reviewers.items())
    for vote in found.waiting:
        terminal.say(f"Waiting for more votes. {vote.by}: {vote.in_words()}")
    return terminal.say(f"An approval, or a change to the reviewers, needs {found.required} of them.")


def _show_verified(found: Any, as_json: bool) -> None:
    from cpmregistry.cli import terminal

    summary = f"Verified {found.events:,} events ({found.signed:,} signed) and {found.documents:,} documents."
    terminal.print_json(found) if as_json else print(f"{summary}\nHead: {found.head}")


@command()
def verify(
    head: Annotated[str | None, typer.Option(metavar="HASH", help="A head that a report printed.")] = None,
    registry: Registry = None,
    as_json: Json = False,
) -> None:
    """Check that nothing in the registry has been changed."""
    _show_verified(cpmregistry.verify(head=head, registry=registry), as_json)


@command()
def site(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("cpm-site"),
    templates: Annotated[Path | None, typer.Option(metavar="DIR", help="Your own templates.")] = None,
    pdf: Pdf = True,
    registry: Registry = None,
) -> None:
    """Write the registry as a site, with review packs."""
    written = cpmregistry.site(out, pdf=pdf, templates=templates, registry=registry)
    if written.pdf_problem:
        tell(f"Warning: {written.pdf_problem}")
    print(written.files[0])


group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(group, name="registry", help="Copy a whole registry to or from files.")


@command("export", on=group)
def export_registry(folder: Folder, registry: Registry = None, as_json: Json = False) -> None:
    """Write the whole registry as readable files."""
    _show_verified(cpmregistry.export_registry(folder, registry=registry), as_json)


@command("import", on=group)
def import_registry(folder: Folder, registry: Registry = None, as_json: Json = False) -> None:
    """Fill an empty registry from an export."""
    _show_verified(cpmregistry.import_registry(folder, registry=registry), as_json)
