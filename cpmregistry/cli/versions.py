"""Commands of the registry."""

from typing import Annotated

import typer

import cpmregistry
from cpmregistry.cli.app import command
from cpmregistry.cli.options import DataOptions, Json, ModelArgument, Registry, with_data
from cpmregistry.words import listed


@command()
@with_data()
def register(
    model: ModelArgument,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The name to register it under.")],
    data: DataOptions,
    registry: Registry = None,
    as_json: Json = False,
) -> None:
    """Add a model to the registry as a new version.

    If the name has a version with the same content, that one is given. With data, its performance is recorded too.
    """
    from cpmregistry.cli import terminal

    version = cpmregistry.register(model, name, registry=registry, **data)
    terminal.print_json(version) if as_json else terminal.say(f"{version} ({version.status}), SHA-256 {version.sha256}")


@command("list")
def list_models(registry: Registry = None, as_json: Json = False) -> None:
    """List the registered versions and the shipped models."""
    from cpmregistry.cli import terminal

    listing = cpmregistry.list_models(registry=registry)
    if as_json:
        return terminal.print_json(listing)
    rows = [
        [str(v), v.status, f"{v.recorded_at:%Y-%m-%d}", v.title, v.strategy or "", listed(v.parents), v.sha256[:12]]
        for v in listing.versions
    ]
    if rows:
        terminal.table(["Version", "Status", "Recorded", "Model", "Strategy", "From", "SHA-256"], rows)
    else:
        terminal.say(f"Nothing is registered in {listing.registry}.")
    terminal.say()
    return terminal.say(f"Shipped models: {', '.join(listing.shipped)}")


@command()
def show(model: ModelArgument, registry: Registry = None, as_json: Json = False) -> None:
    """Print a model, and its record if it is registered."""
    from cpmregistry.cli import terminal, views
    from cpmregistry.registry.registry import Version
    from cpmregistry.report.formats import number, period

    shown = cpmregistry.show(model, registry=registry)
    if as_json:
        return terminal.print_json(shown)
    record = {"SHA-256": shown.sha256}
    if isinstance(shown, Version):
        record = {"Version": f"{shown} ({shown.status})", **record, "From": listed(shown.parents)}
        record["Recorded"] = f"{shown.recorded_at:%Y-%m-%d %H:%M} UTC by {shown.by}"
        record["Strategy"] = f"{shown.strategy}, from {shown.plugin}" if shown.strategy else ""
        if data := shown.data:
            dates = period(data.first_date, data.last_date)
            record["Data"] = ", ".join(filter(None, [f"{data.patients:,} patients", f"{data.events:,} events", dates]))
            record["Fingerprint"] = data.fingerprint
        if found := shown.performance:
            names = {"O/E": "oe_ratio", "slope": "cox_beta", "c index": "c_index"}
            figures = ", ".join(f"{label} {number(found.metrics[name].value, 3)}" for label, name in names.items())
            record["Performance"] = f"{figures} ({found.basis})"
    return views.show_model(shown.model, [(label, text) for label, text in record.items() if text])


@command()
def history(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A registered name.")],
    registry: Registry = None,
    as_json: Json = False,
) -> None:
    """Print all that has been recorded under a name."""
    from cpmregistry.cli import terminal

    found = cpmregistry.history(name, registry=registry)
    if as_json:
        return terminal.print_json(found)
    rows = ([f"{event.recorded_at:%Y-%m-%d %H:%M}", event.by, event.in_words()] for event in found.events)
    return terminal.table(["Recorded (UTC)", "By", "Event"], rows)
