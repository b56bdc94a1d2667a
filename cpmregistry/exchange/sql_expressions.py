"""A model's expressions and tables in SQL, whose NULL behaves as a missing value does here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from cpmregistry.errors import CpmError
from cpmregistry.spec.bands import Band, ordered
from cpmregistry.spec.derived import TIE_TOLERANCE, Bands, Formula, Grid, Lookup, Spline, Variable
from cpmregistry.spec.evaluation import RISK_LIMIT
from cpmregistry.spec.expression import Literal, Name, Node, Operation, parse
from cpmregistry.spec.model import Model
from cpmregistry.spec.values import label_key

_PLAIN = {"Add": "({} + {})", "Sub": "({} - {})", "Mult": "({} * {})", "Div": "({} / NULLIF({}, 0))"}
_PLAIN |= {"USub": "(- {})", "UAdd": "{}", "abs": "ABS({})", "exp": "EXP({})", "floor": "FLOOR({})"}
_PLAIN |= {"Pow": "POWER({}, {})"}
_COMPARISONS = {"Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=", "Eq": "=", "NotEq": "<>"}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def number(value: float) -> str:
    """Always with a point or an exponent, so that no division is of integers."""
    return f"({float(value)!r})" if value < 0 else repr(float(value) + 0.0)


def case(branches: Sequence[tuple[str, str]], otherwise: str | None = None) -> str:
    parts = [f"WHEN {test} THEN {value}" for test, value in branches]
    return (
        " ".join(["CASE", *parts, *([f"ELSE {otherwise}"] if otherwise else []), "END"])
        if parts
        else otherwise or "NULL"
    )


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    stage: int


class Compiler:
    """Each variable becomes a column, in the first stage of the query after those that it uses."""

    def __init__(self, model: Model) -> None:
        self.scorer = model.blank_scorer()
        self.columns: dict[str, Column] = {}
        self.references: dict[str, str] = {}
        self.faults: list[tuple[str, str]] = []  # a condition, and what it means

    def define(self, name: str, sql: str) -> str:
        # Numbered, because SQL may ignore case and cut long names short.
        alias = quoted(f"cpm{len(self.columns) + 1}_{name}"[:60])
        stage = 1 + max((column.stage for column in self.columns.values() if column.name in sql), default=0)
        self.references[name] = alias
        self.columns[alias] = Column(alias, sql, stage)
        return alias

    def reusable(self, sql: str) -> str:
        """Something short that can be written several times."""
        return sql if len(sql) < 30 or sql in self.columns else self.define("(step)", sql)

    def expression(self, source: str) -> str:
        return self.value(parse(source))

    def condition(self, source: str) -> str:
        return self.test(parse(source))

    def value(self, node: Node) -> str:
        match node:
            case Literal(value=None):
                return "NULL"
            case Literal(value=str() as label):
                return text(label_key(label))
            case Literal(value=bool() | float() as value):
                return number(value)
            case Name(name=name):
                return self.references[name]
        assert isinstance(node, Operation)
        if node.operator == "where":
            return self._choice(self.test(node.operands[0]), *map(self.value, node.operands[1:]))
        if self.scorer.kind(node) == "boolean" and node.operator != "coalesce":
            return f"CASE {self.test(node)} WHEN TRUE THEN 1.0 WHEN FALSE THEN 0.0 END"
        operands = [self.value(operand) for operand in node.operands]
        if node.operator in _PLAIN:
            return _PLAIN[node.operator].format(*operands)
        if node.operator == "coalesce":
            return f"COALESCE({', '.join(operands)})"
        if node.operator in ("max", "min"):
            return reduce(lambda a, b: self.extreme(a, b, node.operator), operands)
        x = self.reusable(operands[0])
        if node.operator in ("log", "sqrt"):
            return case([(f"{x} > 0", f"LN({x})") if node.operator == "log" else (f"{x} >= 0", f"SQRT({x})")])
        if node.operator == "logit":
            inside = self.reusable(
                self.extreme(self.extreme(x, number(RISK_LIMIT), "max"), number(1 - RISK_LIMIT), "min")
            )
            return case([(f"{x} BETWEEN 0 AND 1", f"LN({inside}) - LN(1.0 - {inside})")])
        raise CpmError(f"{node.operator}() cannot be written in SQL.")

    def test(self, node: Node) -> str:
        match node:
            case Operation("And" | "Or" as joint, operands):
                return "(" + f" {joint.upper()} ".join(map(self.test, operands)) + ")"
            case Operation("Not", (operand,)):
                return f"(NOT {self.test(operand)})"
            case Operation("missing", (operand,)):
                return f"({self.value(operand)} IS NULL)"
            case Operation("In", (first, *options)):
                return f"({self.value(first)} IN ({', '.join(map(self.value, options))}))"
            case Operation(operator, (left, right)) if operator in _COMPARISONS:
                return f"({self.value(left)} {_COMPARISONS[operator]} {self.value(right)})"
        return f"({self.value(node)} = 1)"

    def extreme(self, a: str, b: str, which: str) -> str:
        a, b = self.reusable(a), self.reusable(b)
        first, second = (a, b) if which == "max" else (b, a)
        return case([(f"{a} >= {b}", first), (f"{a} < {b}", second)])

    def variable(self, name: str, variable: Variable) -> None:
        sql, applies = self._own_value(variable), variable.when and self.condition(variable.when)
        if isinstance(variable, Grid) and np.isnan(variable.points()).any():
            sql = self.reusable(sql)
            recorded = [f"{self.expression(source)} IS NOT NULL" for source in variable.own_expressions()]
            tests = [f"{sql} IS NULL", *recorded, *filter(None, [applies])]
            self.faults.append((" AND ".join(tests), f"Invalid: {variable.rows} with {variable.columns}"))
        if applies:
            sql = self._choice(applies, sql, self.expression(variable.otherwise))
        self.define(name, f"COALESCE({sql}, {self.expression(variable.missing)})" if variable.missing else sql)

    def by_level(self, category: str, values: dict[str, float], otherwise: float | None = None) -> str:
        category = self.reusable(category)
        branches = [(f"{category} = {text(label_key(level))}", number(value)) for level, value in values.items()]
        return case(branches + ([] if otherwise is None else [(f"{category} IS NOT NULL", number(otherwise))]))

    def _choice(self, test: str, yes: str, no: str) -> str:
        return f"CASE {test} WHEN TRUE THEN {yes} WHEN FALSE THEN {no} END"

    def _own_value(self, variable: Variable) -> str:
        match variable:
            case Formula():
                return self.expression(variable.value)
            case Spline():
                return self.expression(variable.formula())
            case Lookup():
                return self.by_level(self.expression(variable.of), variable.levels)
            case Grid():
                row, column = (self.reusable(self.expression(source)) for source in variable.own_expressions())
                rows = [
                    _banded(column, ordered(variable.column_bands), map(_cell, cells)) for cells in variable.points()
                ]
                return _banded(row, ordered(variable.grid), rows)
        assert isinstance(variable, Bands)
        bands = ordered(variable.bands)
        readings = [self.reusable(self.expression(source)) for source in variable.of]
        points = [_banded(reading, bands, (_cell(variable.bands[band.text]) for band in bands)) for reading in readings]
        if len(points) == 1:
            return points[0]
        a, b = map(self.reusable, points)
        further = []
        if variable.centre is not None:
            lead = " - ".join(f"ABS({reading} - {number(variable.centre)})" for reading in readings)
            further = [(f"{lead} > {TIE_TOLERANCE}", a), (f"{lead} < -{TIE_TOLERANCE}", b)]
        return case([*further, (f"{a} < {b}", b)], f"COALESCE({a}, {b})")


def _cell(cell: Any) -> str:
    return text(label_key(cell)) if isinstance(cell, str) else "NULL" if np.isnan(cell) else number(cell)


def _banded(reading: str, bands: Sequence[Band], cells: Any) -> str:
    tests = [*(f"{reading} < {number(band.start)}" for band in bands[1:]), f"{reading} IS NOT NULL"]
    return case(list(zip(tests, cells, strict=True)))
