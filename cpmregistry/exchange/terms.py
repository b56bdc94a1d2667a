"""From named coefficients, as a paper or another package writes them, to a model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cpmregistry.errors import CpmError
from cpmregistry.records import checked
from cpmregistry.spec.expression import FUNCTIONS, ExpressionError, names_in
from cpmregistry.spec.inputs import is_usable_name
from cpmregistry.spec.model import INTERCEPT, Covariance, Model, column_name
from cpmregistry.spec.structure import completion, open_splines
from cpmregistry.spec.values import Floats, label_key
from cpmregistry.words import did_you_mean, folded, listed

INTERCEPT_WORDS = ("intercept", "(intercept)", "const", "constant", "(constant)", "_cons")
_LEVEL = r"(?:C\((?P<wrapped>\w+).*\)|(?P<name>[^\[\]]+?))\s*\[(?:T\.)?(?P<level>[^\[\]]+)\]"


@dataclass(frozen=True)
class Term:
    text: str
    coefficient: float | None  # None marks a category's reference level
    details: Mapping[str, str] = field(default_factory=dict)  # keys of its input, such as unit


def factors_of(text: str) -> list[str]:
    """The parts of an interaction `a:b`."""
    return re.split(r"(?<=\S):(?=\S)(?![^\[]*\])", text)


def level_of(text: str) -> tuple[str, str] | None:
    """The category and level of `admission[urgent]` or `C(admission)[T.urgent]`."""
    match = re.fullmatch(_LEVEL, text.strip()) if len(factors_of(text)) == 1 else None
    return (match["wrapped"] or match["name"], match["level"].strip()) if match else None


def _in_our_notation(text: str) -> str:
    """R's `factor(nyha)2`, and Stata's `2.nyha`, `1b.nyha` and `c.age#c.age`."""
    text = re.sub(r"\b(?:as\.)?factor\((\w+)\)([^:]+)", r"\1[\2]", text)
    factors = [re.sub(r"^([0-9]+)(?:b|bn|o)?\.([^\W0-9]\w*)$", r"\2[\1]", part) for part in text.split("#")]
    return ":".join(factor.removeprefix("c.") for factor in factors) if len(factors) > 1 else factors[0]


def refuse_doubtful_colons(terms: Sequence[Term]) -> None:
    """In a typed table, `sex:male` may be a level or a product. A product's factors have rows of their own."""
    alone = {term.text.strip() for term in terms}
    for term in terms:
        factors = factors_of(term.text.strip())
        if len(factors) == 2 and all(f.isidentifier() for f in factors) and not alone.issuperset(factors):
            raise CpmError(
                f"'{term.text}' could be a level or a product. "
                f"Write {factors[0]}[{factors[1]}] or {' * '.join(factors)}."
            )


class Equation:
    """Terms gathered into the fields of a model, with inputs made for those that `into` does not define."""

    def __init__(self, terms: Sequence[Term], into: Model | None) -> None:
        self.into = into
        self.known = [*into.inputs, *into.derived, *(["score"] if into.score else [])] if into else []
        self.inputs: dict[str, dict[str, Any]] = {}
        self.derived: dict[str, str] = {}
        self.levels: dict[str, dict[str, float | None]] = {}
        self.numbers: dict[str, float] = {}
        self.order: list[str] = []
        self.columns: dict[str, str] = {}  # each term's text, and the column that it became
        for term in terms:
            self.columns[term.text] = self._add(term)
        if INTERCEPT not in self.numbers:
            raise CpmError("There is no intercept. A model cannot give risks without one; add a term called intercept.")

    def model(self, name: str, knots: Sequence[float], fields: Mapping[str, Any]) -> Model:
        content: dict[str, Any] = {"format": 1, "inputs": {}, "derived": {}}
        if self.into:
            splines = open_splines(self.into)
            if bool(splines) != bool(knots):
                raise CpmError(f"{self.into.name} {'needs its knots (--knots)' if splines else 'awaits no knots'}.")
            done = completion(self.into, {k: list(v) for k, v in self.levels.items()}, dict.fromkeys(splines, knots))
            if absent := [term for term in done["to_estimate"] if term not in self.order]:
                raise CpmError(
                    f"{self.into.name} also needs coefficients for {listed(absent)}. Give 0 to leave one out."
                )
            content = dict(self.into) | done | {"to_estimate": (), "covariance": None, "state": None}
        defined = {*content["inputs"], *content["derived"], *self.known}
        for term in self.levels.keys() - defined:
            self.inputs[term] |= {"type": "category", "levels": list(self.levels[term])}
        new_inputs = {key: spec for key, spec in self.inputs.items() if key not in defined}
        if self.into and new_inputs:
            first = next(iter(new_inputs))
            raise CpmError(f"{self.into.name} has no variable '{first}'.{did_you_mean(first, defined)}")
        content |= {
            "name": name,
            "inputs": content["inputs"] | new_inputs,
            "derived": content["derived"] | self.derived,
            "intercept": self.numbers[INTERCEPT],
            "coefficients": {t: self._by_level(t) if t in self.levels else self.numbers[t] for t in self.order},
        }
        model = checked(Model, content | dict(fields), "The imported model")
        if absent := [column for column in (self.into.columns if self.into else ()) if column not in model.columns]:
            raise CpmError(f"The table has no coefficient for {listed(absent, 8)}. Give 0 to leave a term out.")
        return model

    def covariance(self, model: Model, names: Sequence[str] | None, matrix: Floats) -> Covariance:
        """Without names, the rows follow the order of the terms."""
        wanted = model.columns
        spellings = {folded(text): column for text, column in self.columns.items()} | {folded(c): c for c in wanted}
        spellings |= dict.fromkeys(INTERCEPT_WORDS, INTERCEPT)
        given = [spellings.get(folded(name), name) for name in names or ()]
        given = given or [column for column in self.columns.values() if column in wanted]
        if matrix.shape != (len(given),) * 2 or not set(wanted) <= set(given):
            raise CpmError(f"The covariance must have a row and a column for each of {listed(wanted, 12)}.")
        order = [given.index(column) for column in wanted]
        return checked(
            Covariance, {"columns": list(wanted), "matrix": matrix[np.ix_(order, order)].tolist()}, "The covariance"
        )

    def _by_level(self, term: str) -> dict[str, float]:
        levels = self.levels[term]
        spec = self.into.inputs.get(term) if self.into else None
        levels_are_known = term in self.known and not (spec and spec.levels_from_data)
        blanks = [level for level, value in levels.items() if value is None]
        if len(blanks) > 1:
            raise CpmError(
                f"The levels {listed(blanks)} of {term} have no coefficient. Only the reference may lack one."
            )
        references = blanks or (
            [] if levels_are_known else [level for level, value in levels.items() if value == 0][:1]
        )
        if not references and not levels_are_known:
            raise CpmError(f"Name the reference level of {term} too: add a term {term}[LEVEL] with coefficient 0.")
        return {level: value or 0.0 for level, value in levels.items() if level not in references}

    def _add(self, term: Term) -> str:
        text = _in_our_notation(term.text.strip())
        if term.coefficient in (None, 0) and (category := level_of(text)) and label_key(category[1]) == "false":
            return text  # the reference of a yes/no input
        if (category := level_of(text)) and label_key(category[1]) != "true":
            name, level = self._input(category[0], term), category[1]
            if level in self.levels.setdefault(name, {}) or name in self.numbers:
                raise CpmError(f"The term '{text}' is given twice.")
            self.levels[name][level] = term.coefficient
            self.order += [] if name in self.order else [name]
            return column_name(name, level)
        if folded(text) in INTERCEPT_WORDS:
            name = INTERCEPT
        elif category:
            name = self._input(category[0], term, "boolean")
        else:
            name = self._formula(text, term) or self._input(text, term)
        if term.coefficient is None:
            raise CpmError(f"The term '{text}' has no coefficient.")
        if name in self.numbers or name in self.levels:
            raise CpmError(f"The term '{text}' is given twice.")
        self.numbers[name] = term.coefficient
        self.order += [] if name == INTERCEPT else [name]
        return name

    def _input(self, text: str, term: Term, kind: str = "number") -> str:
        name = _identifier(text)
        name = next((known for known in self.known if known.casefold() == name.casefold()), name)
        label = {} if name == text else {"label": text}
        self.inputs[name] = {"type": kind, **label, **self.inputs.get(name, {}), **term.details}
        return name

    def _formula(self, text: str, term: Term) -> str | None:
        """The name of a derived variable for `log(x)`, `I(x^2)`, `a:b` or `age > 70`; None for a plain name."""
        expression = re.sub(r"\b(np|numpy)\.|\bI(?=\()", "", text).replace("^", "**")
        expression = re.sub(r"(?i)\b(ln|log)(?=\()", "log", expression)
        expression = re.sub(r"(?i)\blog(10|2)(\([^()]*\))", r"(log\2 / log(\1))", expression)
        factors = factors_of(expression)
        if len(factors) == 1 and not re.search(
            rf"[*<>]|==|(/| [+-]) *[0-9.]+\)?$|\b({'|'.join(FUNCTIONS)})\(|^\(.*\)$", expression
        ):
            return None
        for i, factor in enumerate(factors):
            if (category := level_of(factor)) and label_key(category[1]) == "true":
                factors[i] = category[0]
            elif category:
                factors[i] = f"{category[0]} == {category[1]!r}"
        expression = factors[0] if len(factors) == 1 else " * ".join(f"({factor})" for factor in factors)
        try:
            sources = names_in(expression)
        except ExpressionError as error:
            raise CpmError(f"The term '{text}' is neither a name nor an expression. {error}") from None
        if len(sources) > 1 and term.details:
            raise CpmError(
                f"The term '{text}' has several inputs. Give each one's {listed(term.details)} on its own row."
            )
        for source in sources:
            self.inputs[source] = {"type": "number", **self.inputs.get(source, {}), **term.details}
        words = text
        for symbol, word in {">=": " from ", "<=": " up to ", ">": " over ", "<": " under ", ":": " by "}.items():
            words = words.replace(symbol, word)
        name = _identifier(re.sub(r"\b(np|numpy|I|C|T)\b", "", words))
        while name in (*sources, *self.inputs, *self.known) or self.derived.get(name, expression) != expression:
            name += "_term"
        self.derived[name] = expression
        return name


def _identifier(text: str) -> str:
    name = text if text.isidentifier() else re.sub(r"\W+", "_", text).strip("_")
    return name if is_usable_name(name) else f"x_{name}"
