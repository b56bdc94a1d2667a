"""`init`: a commented plan for a data file. It reads the header, and copies no patient's value."""

import json
import os
import re
from pathlib import Path
from typing import Unpack

from cpmregistry.api.data import DataKeywords, data_and_settings
from cpmregistry.api.models import Location, load_model
from cpmregistry.cohort.reading import read_table
from cpmregistry.cohort.settings import without_secrets
from cpmregistry.cohort.table import header_key
from cpmregistry.disk import write_text
from cpmregistry.errors import CpmError
from cpmregistry.records import plain
from cpmregistry.spec.inputs import Input
from cpmregistry.spec.model import Model
from cpmregistry.spec.shipped import shipped_paths
from cpmregistry.words import nearest

# The names that are taken without asking, and what is merely suggested.
_ROLES = {
    "outcome": (
        ("died", "death", "dead"),
        "death|dead|died|mortal|outcome|status",
        "a column or condition, true for death",
    ),
    "unit": (("unit", "hospital", "icu", "centre", "site"), "unit|hosp|icu|cent|site|surgeon", "each patient's unit"),
    "date": (("date", "admitted", "admission date"), "date|admit|year", "the date of admission or operation"),
}


def init(
    data: str | os.PathLike[str],
    *,
    model: str | None = None,
    name: str | None = None,
    out: str | os.PathLike[str] | None = None,
    registry: Location = None,
    **keywords: Unpack[DataKeywords],
) -> str:
    """The plan's text, also written to `out` if given. Without `model`, the shipped one that the columns best fit."""
    if out and Path(out).exists():
        raise CpmError(f"{out} exists, and was left as it is. Choose another name with --out.")
    candidates = {each: load_model(each, registry=registry) for each in ([model] if model else shipped_paths())}
    settings = data_and_settings(data, keywords, list(candidates.values()))[1]
    request = settings.request([key for each in candidates.values() for key in each.inputs], list(_ROLES))
    header = [column for column in read_table(data, request).header if column]
    present = {*map(header_key, header), *map(header_key, settings.inputs)}
    model = model or max(candidates, key=lambda each: _fit(candidates[each], present))
    chosen, home = candidates[model], Path(out or "plan.yaml").absolute().parent

    def relative(path: str | os.PathLike[str]) -> str:
        if "://" in str(path):
            from cpmregistry.cohort.querying import without_password

            return without_password(str(path))
        return Path(os.path.relpath(Path(path).absolute(), home)).as_posix()

    stem = re.sub(r"[\W_]+", "-", Path(without_secrets(str(data))).name.split(".")[0]).strip("-")[:80] or "audit"
    lines = [
        "# Fill in any key that has no value, then run: cpm run PLAN",
        _line("format", 1),
        _line("name", name or stem, "versions are registered under this name"),
        _line("model", relative(model) if Path(model).is_file() else model, "`cpm list` gives the others"),
        "data:",
        _line("  path", relative(data), "relative to this plan"),
    ]
    for role, (certain, likely, meaning) in _ROLES.items():
        value = getattr(settings, role) or next((c for word in certain for c in header if header_key(c) == word), None)
        guesses = [] if value else [column for column in header if re.search(likely, column, re.IGNORECASE)][:4]
        key = f"  {role}" if value or role == "outcome" else f"  # {role}"
        lines.append(_line(key, value, meaning + (f"; perhaps {', '.join(guesses)}" if guesses else "")))
    further = settings.model_dump(exclude_defaults=True, exclude={*_ROLES, "inputs"})
    lines += [_line(f"  {key}", plain(value)) for key, value in further.items()]
    lines += _input_lines(chosen, settings.inputs, header)
    lines += [_line("every", "2 years", "how often to review"), "strategies: [intercept, logistic, refit]", ""]
    if out:
        write_text(Path(out), "\n".join(lines))
    return "\n".join(lines)


def _fit(model: Model, present: set[str]) -> tuple[bool, int]:
    """A model needs half of its inputs to be preferred to supplied risks."""
    inputs = model.scoring_inputs()
    matched = sum(header_key(name) in present for name in inputs)
    plausible = 2 * matched >= len(inputs) and model.intercept is not None
    return plausible or model.name == "supplied-risk", 2 * matched - len(inputs)


def _input_lines(model: Model, mapped: dict[str, str], header: list[str]) -> list[str]:
    used, present = model.scoring_inputs(), set(map(header_key, header))
    unmatched = {
        name: spec for name, spec in model.inputs.items() if name not in mapped and header_key(name) not in present
    }
    needed = {name: spec for name, spec in unmatched.items() if name in used and not spec.may_be_absent}
    spare = [column for column in header if header_key(column) not in set(map(header_key, model.inputs))]

    def about(name: str, spec: Input) -> str:
        stem = header_key(name).split()[0]
        guess = nearest(name, spare) or next((column for column in spare if header_key(column) == stem), None)
        fallback = "`missing` if never recorded" if name in needed and not spec.required else None
        values = spec.valid_values() if len(spec.levels or ()) < 9 else "see `cpm show`"
        return "; ".join(filter(None, [spec.label, values, fallback, guess and f"perhaps {guess}"]))

    lines = [_line(f"    {name}", source) for name, source in mapped.items()]
    lines += [_line(f"    {name}", None, about(name, spec)) for name, spec in needed.items()]
    heading = _line("  inputs" if lines else "  # inputs", None, "the others are columns of the same name")
    if optional := [_line(f"    # {n}", None, about(n, spec)) for n, spec in unmatched.items() if n not in needed]:
        lines += ["    # Optional. An exclusion whose input is not given is not applied.", *optional]
    return [heading, *lines]


def _line(key: str, value: object, comment: str = "") -> str:
    simple = isinstance(value, str) and re.fullmatch(r"\w[\w ./@-]*", value) and value != "null"
    line = f"{key}: {'' if value is None else value if simple else json.dumps(value, ensure_ascii=False)}"
    return f"{line:<34}  # {' '.join(comment.split())}" if comment else line
