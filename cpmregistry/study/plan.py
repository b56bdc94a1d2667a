"""The plan: everything about a review that is decided before the data are seen."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from cpmregistry.cohort.settings import DataSettings, Source
from cpmregistry.records import CommaSeparated, FormatNumber, Record, read_record
from cpmregistry.stats.funnel import Method

NAME_PATTERN = r"[^\W_][\w.-]{0,99}"


def _registry_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError("use up to 100 letters, digits, hyphens, dots and underscores, such as icu-audit")
    return name


def _interval(text: str) -> str:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,2})? *(day|week|month|quarter|year)s?", text.strip().lower())):
        raise ValueError("write a number of days, weeks, months, quarters or years, such as 2 years")
    number = int(match[1] or 1)
    return f"{number} {match[2]}{'s' if number > 1 else ''}"


RegistryName = Annotated[str, AfterValidator(_registry_name)]
Interval = Annotated[str, AfterValidator(_interval)]


class PlanData(DataSettings):
    path: str = Field(description="Relative to the plan.")
    outcome: Source = Field(description="True or 1 where the patient had the outcome.")


class StrategyChoice(Record):
    name: str
    options: dict[str, Any] = {}

    @classmethod
    def short_form(cls) -> dict[str, Any]:
        return {"type": ["string", "object"], "maxProperties": 1, "additionalProperties": {"type": "object"}}

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, content: Any) -> Any:
        """`refit`, or `refit: {shrink: zero}`."""
        if isinstance(content, str):
            return {"name": content}
        if isinstance(content, dict) and len(content) == 1 and "name" not in content:
            ((name, options),) = content.items()
            return {"name": name, "options": options or {}}
        return content


class Criteria(Record):
    """What counts as a material fault."""

    oe_tolerance: float = Field(0.1, gt=0, description="O/E may be this much above 1, or the inverse below.")
    slope_tolerance: float = Field(0.1, gt=0, description="The calibration slope may be this far from 1.")
    material_gain: float = Field(0.01, gt=0, description="A fall in log loss by this share calls for an update.")
    negligible_gain: float = Field(0.001, ge=0, description="A smaller share never justifies more complexity.")


class UnitPolicy(Record):
    """How outliers are found."""

    limits: Method = "additive"
    centre: bool = Field(True, description="Flag units against their peers, after an intercept update.")
    interval: Literal["exact", "byar", "normal"] = "exact"
    minimum_patients: int = Field(1, ge=1, description="Smaller units are listed, but not judged.")


class Plan(Record):
    format: FormatNumber
    name: RegistryName
    title: str | None = Field(None, max_length=120)
    model: str
    other_models: Annotated[tuple[str, ...], CommaSeparated] = Field(
        (), description="For strategies that combine models."
    )
    data: PlanData
    every: Interval | None = None
    strategies: Annotated[tuple[StrategyChoice, ...], CommaSeparated, Field(min_length=1)] = Field(
        default_factory=lambda: tuple(StrategyChoice(name=name) for name in ("intercept", "logistic", "refit"))
    )
    criteria: Criteria = Field(default_factory=Criteria)
    units: UnitPolicy = Field(default_factory=UnitPolicy)
    seed: int = Field(1, ge=0)
    event: str = Field("death", max_length=30, description="What the report calls one outcome.")
    simulated: bool = Field(False, description="Says on every page that the data are simulated.")
    plugins: Annotated[tuple[str, ...], CommaSeparated] = Field((), description="Python files, which the run executes.")
    templates: str | None = Field(None, description="A folder of templates that replace the built-in ones.")


def read_plan(path: Path) -> Plan:
    return read_record(Plan, path)
