"""Evaluating expressions on whole columns.

A missing value stays missing through arithmetic and comparisons. `needed` marks the rows whose value will be
used, so that `where(x > 0, log(x), 0)` finds no fault in the rows that take the other branch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import date
from functools import reduce
from typing import Any

import numpy as np

from cpmregistry.spec.expression import ExpressionError, Literal, Name, Node, Operation, parse
from cpmregistry.spec.values import (
    Fault,
    Floats,
    Kind,
    Labels,
    Mask,
    Values,
    blanked,
    choose,
    constant,
    day_number,
    floats,
    is_missing,
    label_key,
    labels,
)

RISK_LIMIT = 1e-12
KIND_WORDS = {"number": "a number", "boolean": "a yes/no value", "category": "text", "date": "a date"}


def logit(risk: Floats) -> Floats:
    """Log odds, with risks of 0 and 1 moved just inside the range."""
    inside = np.clip(risk, RISK_LIMIT, 1 - RISK_LIMIT)
    return np.log(inside) - np.log1p(-inside)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "USub": np.negative,
    "UAdd": np.positive,
    "abs": np.abs,
    "exp": np.exp,
    "floor": np.floor,
    "log": np.log,
    "logit": lambda risk: np.where((risk < 0) | (risk > 1), np.nan, logit(risk)),
    "sqrt": np.sqrt,
    "max": lambda *operands: reduce(np.maximum, operands),
    "min": lambda *operands: reduce(np.minimum, operands),
}
_ORDERINGS = {"Lt": np.less, "LtE": np.less_equal, "Gt": np.greater, "GtE": np.greater_equal}
_CONDITIONS = {*_ORDERINGS, "Eq", "NotEq", "In", "And", "Or", "Not", "missing"}


class Evaluator(ABC):
    """Subclasses say what a name means: a model's variable, or a column of a table."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.faults: list[Fault] = []
        self.everywhere: Mask = np.ones(size, dtype=bool)
        self.subject = ""

    @abstractmethod
    def declared_kind(self, name: str) -> Kind | None:
        """None for a column that takes its kind from its use."""

    @abstractmethod
    def read(self, name: str, kind: Kind, needed: Mask) -> Values: ...

    @abstractmethod
    def unknown_label(self, name: str, label: str, levels: Sequence[str]) -> None:
        """Called when `name` is compared with a label that it never takes."""

    def apparent_kind(self, name: str) -> Kind:
        """The kind of a name whose use does not settle it."""
        return self.declared_kind(name) or "number"

    def report(self, fault: Fault) -> None:
        if fault.rows.any():
            self.faults.append(fault)

    def condition(self, text: str) -> Floats:
        self.subject = f"`{text}`"
        return floats(self.value(parse(text), "boolean", self.everywhere))

    def kind(self, node: Node) -> Kind | None:
        match node:
            case Literal(value=None):
                return None
            case Literal(value=value):
                return "boolean" if isinstance(value, bool) else "category" if isinstance(value, str) else "number"
            case Name(name=name):
                return self.declared_kind(name)
            case Operation(operator="where"):
                return self._common_kind(node.operands[1:])
            case Operation(operator="coalesce"):
                return self._common_kind(node.operands)
            case Operation(operator="Add" | "Sub"):
                dates = [self.kind(operand) for operand in node.operands].count("date")
                return "date" if dates == 1 else "number"
        assert isinstance(node, Operation)
        return "boolean" if node.operator in _CONDITIONS else "date" if node.operator == "date" else "number"

    def value(self, node: Node, kind: Kind, needed: Mask) -> Values:
        if isinstance(node, Literal) and isinstance(node.value, str) and kind == "date":
            return constant(_iso_date(node.value), kind, self.size)
        if isinstance(node, Operation) and node.operator in ("where", "coalesce"):
            return self._branch(node, kind, needed)
        own = self.kind(node) or kind
        if isinstance(node, Literal):
            result = constant(node.value, own, self.size)
        elif isinstance(node, Name):
            result = self.read(node.name, own, needed)
        elif node.operator in _CONDITIONS:
            result = self._test(node, needed)
        else:
            result = self._calculate(node, needed)
        return result if own == kind else self._convert(node, result, own, kind, needed)

    def _common_kind(self, nodes: Sequence[Node]) -> Kind | None:
        kinds = {self.kind(node) for node in nodes}
        preference: tuple[Kind, ...] = ("date", "category", "number", "boolean")
        return next((kind for kind in preference if kind in kinds), None)

    def _settled_kind(self, nodes: Sequence[Node]) -> Kind:
        apparent = (self.apparent_kind(node.name) for node in nodes if isinstance(node, Name))
        return self._common_kind(nodes) or next(apparent, "number")

    def _convert(self, node: Node, values: Values, own: Kind, kind: Kind, needed: Mask) -> Values:
        if (own, kind) == ("boolean", "number"):
            return values
        if (own, kind) == ("number", "boolean"):
            wrong = ~np.isin(floats(values), (0, 1)) & ~is_missing(values)
            remedy = "Write a comparison, such as x > 0."
            self.report(Fault(self.subject, "is neither 0 nor 1", remedy, wrong & needed, values))
            return blanked(values, wrong)
        if (own, kind) == ("number", "category"):
            distinct, codes = np.unique(floats(values), return_inverse=True)
            numbered = Labels(codes.astype(np.int32), tuple(f"{number:.15g}" for number in distinct))
            return blanked(numbered, is_missing(values))
        what = f"'{node.name}'" if isinstance(node, Name) else f"Part of {self.subject}"
        raise ExpressionError(f"{what} is {KIND_WORDS[own]}, but {KIND_WORDS[kind]} is needed there.")

    def _branch(self, node: Operation, kind: Kind, needed: Mask) -> Values:
        if node.operator == "where":
            test = floats(self.value(node.operands[0], "boolean", needed))
            yes, no = test == 1, test == 0
            first = self.value(node.operands[1], kind, needed & yes)
            return blanked(choose(yes, first, self.value(node.operands[2], kind, needed & no)), ~(yes | no))
        result = self.value(node.operands[0], kind, needed)
        for fallback in node.operands[1:]:
            gaps = is_missing(result)
            result = choose(gaps, self.value(fallback, kind, needed & gaps), result)
        return result

    def _calculate(self, node: Operation, needed: Mask) -> Floats:
        if node.operator in ("date", "year"):
            days = floats(self.value(node.operands[0], "date", needed))
            if node.operator == "date":
                return days
            years = np.nan_to_num(days).astype("datetime64[D]").astype("datetime64[Y]").astype(float)
            return np.where(np.isnan(days), np.nan, years + 1970)
        kinds: list[Kind] = [
            "date" if node.operator in ("Add", "Sub") and self.kind(operand) == "date" else "number"
            for operand in node.operands
        ]
        operands = [floats(self.value(o, kind, needed)) for o, kind in zip(node.operands, kinds, strict=True)]
        with np.errstate(all="ignore"):
            result: Floats = _ARITHMETIC[node.operator](*operands)
        undefined = ~np.isfinite(result)
        if node.operator == "Pow" or undefined.any():
            absent = reduce(np.logical_or, map(np.isnan, operands))
            remedy = "Look for a division by zero, or a logarithm or root of a value that has none."
            self.report(Fault(self.subject, "cannot be calculated", remedy, undefined & ~absent & needed))
            result = np.where(undefined | absent, np.nan, result)
        return result

    def _test(self, node: Operation, needed: Mask) -> Floats:
        operator, operands = node.operator, node.operands
        if operator == "missing":
            return is_missing(self.value(operands[0], self._settled_kind(operands), needed)).astype(float)
        if operator == "Not":
            return 1 - floats(self.value(operands[0], "boolean", needed))
        if operator in ("And", "Or"):
            # One false operand decides `and`, and one true one `or`, even if another is missing.
            decisive = float(operator == "Or")
            result = np.full(self.size, 1 - decisive)
            for operand in operands:
                undecided = result != decisive
                truth = floats(self.value(operand, "boolean", needed & undecided))
                result = np.where(undecided & (truth != 1 - decisive), truth, result)
            return result
        kind = self._settled_kind(operands)
        if operator in _ORDERINGS:
            kind = "date" if kind in ("category", "date") else "number"
        first, *others = (self.value(operand, kind, needed) for operand in operands)
        if kind == "category":
            matches = self._same_label(operands, labels(first), [labels(other) for other in others])
        else:
            compare = _ORDERINGS.get(operator, np.equal)
            matches = reduce(np.logical_or, (compare(floats(first), floats(other)) for other in others))
        unknown = reduce(np.logical_or, map(is_missing, (first, *others)))
        return np.where(unknown, np.nan, matches != (operator == "NotEq"))

    def _same_label(self, nodes: Sequence[Node], first: Labels, others: Sequence[Labels]) -> Mask:
        keys = tuple(dict.fromkeys(map(label_key, first.levels)))
        for node in nodes[1:]:
            match nodes[0], node:
                case Name(name), Literal(str() as label) if label_key(label) not in keys:
                    self.unknown_label(name, label, first.levels)
        codes = first.recoded(keys).codes
        same: Mask = reduce(np.logical_or, (codes == other.recoded(keys).codes for other in others))
        return same


def _iso_date(text: str) -> float:
    try:
        return day_number(date.fromisoformat(text))
    except ValueError:
        raise ExpressionError(
            f"'{text}' is used as a date. Write dates as '2024-03-31', and numbers without quotes."
        ) from None
