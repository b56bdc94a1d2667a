"""Commands that fit many times."""

from typing import Annotated, Literal

import typer

import cpmregistry
from cpmregistry.cli.app import command, tell
from cpmregistry.cli.options import (
    DataOptions,
    Json,
    ModelArgument,
    PluginFiles,
    Registry,
    Settings,
    Workers,
    pairs,
    with_data,
)


@command()
@with_data("data", "outcome")
def compare(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="The models to compare.")],
    data: DataOptions,
    strategy: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeatable. Default: none, intercept, logistic, refit.")
    ] = None,
    design: Annotated[Literal["time", "units", "bootstrap"], typer.Option(help="How to hold patients back.")] = "time",
    splits: Annotated[
        int | None, typer.Option(min=1, help="Random splits (200), or for time, later periods (1).")
    ] = None,
    cut: Annotated[str | None, typer.Option(metavar="DATE", help="For time: the first day held back.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    metric: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only these measures. Repeatable.")] = None,
    workers: Workers = None,
    settings: Settings = None,
    files: PluginFiles = None,
    registry: Registry = None,
    as_json: Json = False,
) -> None:
    """Compare models and strategies on held-back patients."""
    from cpmregistry.api.data import plugins_for
    from cpmregistry.cli import terminal, views
    from cpmregistry.report import layouts
    from cpmregistry.study.result import MetricDescription

    plugins = plugins_for(data, files or ())
    data |= {"strategy": strategy} if strategy else {}
    data |= {"design": design, "splits": splits, "cut": cut, "seed": seed, "metrics": metric or (), "workers": workers}
    found = cpmregistry.compare(models, options=pairs(settings, "--set"), registry=registry, plugins=plugins, **data)
    views.tell_account(found.cohort, found.warnings)
    for remark in layouts.design_remarks(found):
        tell(remark)
    if as_json:
        return terminal.print_json(found)
    about = MetricDescription.of_all(plugins)
    views.show_layouts(layouts.lineup_tables(found.lineup, about) if found.lineup else ())
    return views.show_layouts(layouts.design_tables(found, about))


@command()
@with_data("data", "outcome", "date")
def backtest(
    model: ModelArgument,
    data: DataOptions,
    strategy: Annotated[str, typer.Option(metavar="NAME", help="How each update is made.")] = "logistic",
    settings: Settings = None,
    files: PluginFiles = None,
    registry: Registry = None,
    as_json: Json = False,
) -> None:
    """Show how each policy of updating would have done."""
    from cpmregistry.api.data import plugins_for
    from cpmregistry.cli import terminal, views
    from cpmregistry.report import layouts

    plugins, options = plugins_for(data, files or ()), pairs(settings, "--set")
    found = cpmregistry.backtest(model, strategy=strategy, options=options, registry=registry, plugins=plugins, **data)
    views.tell_account(found.cohort, found.warnings)
    if as_json:
        return terminal.print_json(found)
    views.show_layouts([layouts.backtest_table(found)])
    return terminal.heading(layouts.backtest_conclusion(found))
