"""`cpm plugins`."""

from pathlib import Path
from typing import Annotated

import typer

import cpmregistry
from cpmregistry.cli.app import app, command, tell
from cpmregistry.cli.options import Json, PluginFiles, Settings, pairs

group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(group, name="plugins", help="List, start and check strategies and metrics.")


@command("list", on=group)
def list_plugins(files: PluginFiles = None, as_json: Json = False) -> None:
    """List every strategy and metric, with its origin and options."""
    from cpmregistry.cli import terminal
    from cpmregistry.hooks import Plugins
    from cpmregistry.records import setting_text

    listing = cpmregistry.list_plugins(Plugins.installed(files or ()))
    for failure in listing.failures:
        tell(f"Warning: {failure}")
    if as_json:
        return terminal.print_json(listing)
    terminal.heading("Strategies")
    for entry in listing.strategies:
        terminal.heading(f"{entry.name}  ({entry.origin.package} {entry.origin.version})")
        terminal.say(f"{entry.description} Needs: {', '.join(entry.needs or ['nothing'])}.", indent="    ")
        for option in entry.options or ():
            choices = f" One of {', '.join(option.choices)}." if option.choices else ""
            terminal.say(f"{option.name}={setting_text(option.default)}  {option.description}{choices}", indent="    ")
    terminal.heading("Metrics")
    rows = ([entry.name, entry.label, f"{entry.origin.package} {entry.origin.version}"] for entry in listing.metrics)
    return terminal.table(["Name", "Measure", "Origin"], rows)


@command(on=group)
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new strategy's name.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: cpm-NAME.")] = None,
) -> None:
    """Write an installable package with a working strategy, metric and tests."""
    folder = cpmregistry.new_plugin(name, out)
    print(f"Wrote {folder}. Install it with: pip install --editable {folder.absolute()}")


@command(on=group)
def check(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A strategy, a metric or a package.")],
    settings: Settings = None,
    files: PluginFiles = None,
    as_json: Json = False,
) -> None:
    """Hold a plugin to the contract. The exit status is 1 if it fails."""
    from cpmregistry.cli import terminal
    from cpmregistry.hooks import Plugins

    found = cpmregistry.check_plugin(name, pairs(settings, "--set"), Plugins.installed(files or ()))
    rows = (
        [each.subject, each.check, "ok" if each.problem is None else f"FAILED. {each.problem}"] for each in found.checks
    )
    terminal.print_json(found) if as_json else terminal.table(["Of", "Check", "Result"], rows)
    raise typer.Exit(0 if found.passed else 1)
