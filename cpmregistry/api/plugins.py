"""The plugin kit's verbs: list, scaffold and check."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cpmregistry.disk import write_text
from cpmregistry.errors import CpmError
from cpmregistry.hooks import Plugins
from cpmregistry.hooks.discovery import Origin
from cpmregistry.records import Record, plain
from cpmregistry.words import did_you_mean


class OptionEntry(Record):
    name: str
    default: Any
    choices: tuple[str, ...]
    description: str


class Entry(Record):
    name: str
    label: str
    description: str
    origin: Origin
    needs: tuple[str, ...] | None = None
    options: tuple[OptionEntry, ...] | None = None


class PluginListing(Record):
    strategies: tuple[Entry, ...]
    metrics: tuple[Entry, ...]
    failures: tuple[str, ...]


class Finding(Record):
    subject: str
    check: str
    problem: str | None


class Checked(Record):
    passed: bool
    checks: tuple[Finding, ...]


def list_plugins(plugins: Plugins | None = None) -> PluginListing:
    """Every strategy and metric, with where it comes from."""
    plugins = plugins or Plugins.installed()

    def entry(item: Any, origin: Origin, **more: Any) -> Entry:
        return Entry(name=item.name, label=item.label, description=item.description, origin=origin, **more)

    strategies = []
    for name, strategy in plugins.strategies.items.items():
        schema = strategy.options.model_json_schema()["properties"]
        options = tuple(
            OptionEntry(
                name=key,
                default=None if field.is_required() else plain(field.get_default(call_default_factory=True)),
                choices=tuple(map(str, schema[key].get("enum", ()))),
                description=field.description or "",
            )
            for key, field in strategy.options.model_fields.items()
        )
        strategies.append(entry(strategy, plugins.strategies.origins[name], needs=strategy.needs, options=options))
    metrics = tuple(entry(metric, plugins.metrics.origins[name]) for name, metric in plugins.metrics.items.items())
    return PluginListing(strategies=tuple(strategies), metrics=metrics, failures=tuple(plugins.failures))


def new_plugin(name: str, out: str | os.PathLike[str] | None = None) -> Path:
    """Write an installable package with a working strategy called `name`, a metric and tests."""
    from jinja2 import Environment, PackageLoader

    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise CpmError("Name a plugin with small letters, digits and hyphens, such as my-update.")
    if name in Plugins.installed().strategies.items:
        raise CpmError(f"There is already a strategy called '{name}'.")
    folder, words = Path(out or f"cpm-{name}"), re.split("[-_]", name)
    module = "_".join(["cpm", *words])
    files = {"pyproject.toml": "pyproject.toml", "README.md": "README.md", "module.py": f"{module}.py"}
    files["tests.py"] = f"tests/test_{module}.py"
    if taken := [file for file in files.values() if (folder / file).exists()]:
        raise CpmError(f"{folder / taken[0]} exists, so nothing was written. Choose another folder with --out.")
    templates = Environment(loader=PackageLoader("cpmregistry.templates", "plugin"), keep_trailing_newline=True)
    names = {"title": "".join(map(str.capitalize, words)), "label": " ".join(words).capitalize()}
    names |= {"name": name, "module": module, "metric": "_".join([*words, "error"])}
    for template, file in files.items():
        write_text(folder / file, templates.get_template(f"{template}.j2").render(names))
    return folder


def check_plugin(name: str, options: Mapping[str, Any] | None = None, plugins: Plugins | None = None) -> Checked:
    """Hold a strategy, a metric, or all that a package adds, to the contract."""
    from cpmregistry.kit import METRIC_CHECKS, STRATEGY_CHECKS

    plugins = plugins or Plugins.installed()
    strategies, metrics = plugins.strategies, plugins.metrics
    calls = [
        (key, check, partial(check, strategy, options))
        for key, strategy in strategies.items.items()
        if name in (key, strategies.origins[key].package)
        for check in STRATEGY_CHECKS
    ] + [
        (key, check, partial(check, metric))
        for key, metric in metrics.items.items()
        if name in (key, metrics.origins[key].package)
        for check in METRIC_CHECKS
    ]
    if not calls:
        advice = did_you_mean(name, [*strategies.items, *metrics.items])
        raise CpmError(
            " ".join([f"No strategy, metric or plugin package is called '{name}'.{advice}", *plugins.failures])
        )
    findings = []
    for subject, check, call in calls:
        try:
            problem = call()
        except Exception as error:  # the data are simulated, so any message is safe to show
            cause = error.__cause__ or error
            problem = str(cause) if isinstance(cause, AssertionError | CpmError) else f"{type(cause).__name__}: {cause}"
        findings.append(Finding(subject=subject, check=check.__name__.replace("_", " "), problem=problem))
    return Checked(passed=all(finding.problem is None for finding in findings), checks=tuple(findings))
