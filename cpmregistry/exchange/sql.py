"""One query that scores patients where they are stored."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from cpmregistry.cohort.cells import MISSING_WORDS
from cpmregistry.errors import CpmError
from cpmregistry.exchange.sql_expressions import Compiler, case, number, quoted, text
from cpmregistry.spec.inputs import Input
from cpmregistry.spec.model import Model
from cpmregistry.spec.scoring import SCORE
from cpmregistry.spec.values import TRUTH_WORDS, label_key

Dialect = Literal["sqlite", "postgresql"]


def scoring_query(model: Model, table: str, dialect: Dialect, keep: Sequence[str]) -> str:
    """Gives `risk`, `score` and `note` as `predict` does, except that an invalid value gets a note and no risk."""
    if model.to_estimate:
        model.require_equation()
    if dialect not in ("sqlite", "postgresql"):
        raise CpmError("The dialect must be sqlite or postgresql.")
    compiler, used = Compiler(model), model.scoring_inputs()
    optional = [name for name, spec in model.inputs.items() if name not in used or spec.may_be_absent]
    invalid = [
        (_read_input(compiler, name, spec, _cell(name, name in optional, dialect), dialect), f"Invalid: {name}")
        for name, spec in model.inputs.items()
    ]
    for name in compiler.scorer.order:
        if name in model.derived:
            compiler.variable(name, model.derived[name])
        else:
            compiler.define(SCORE, " + ".join(compiler.references[part] for part in model.sources(SCORE)))

    variables = compiler.references
    required = [name for name in used if model.inputs[name].required]
    reasons = [
        *((compiler.condition(rule.when), f"Excluded: {rule.reason}") for rule in model.exclude),
        *invalid,
        *compiler.faults,
        *((compiler.condition(rule.when), f"Invalid: {rule.reason}") for rule in model.invalid),
        *((f"{variables[name]} IS NULL", f"Not recorded: {name}") for name in required),
        *((f"{variables[name]} IS NULL", f"Cannot be calculated: {name}") for name in model.results),
    ]
    note = compiler.define("(note)", case([(test, text(reason) + "\n   ") for test, reason in reasons]))
    results = {"risk": _risk(compiler, model), **({SCORE: variables[SCORE]} if model.score else {})}
    outputs = [f"{case([(f'{note} IS NULL', sql)])} AS {name}" for name, sql in results.items()]

    source = ".".join(map(quoted, table.split(".")))
    if optional and dialect == "sqlite":
        # This join adds a column of NULLs only where the table has no column of that name.
        blanks = ", ".join(f"NULL AS {quoted(name)}" for name in optional)
        source = f"(SELECT * FROM {source} NATURAL LEFT JOIN (SELECT {blanks}))"
    # The offset stops the database from merging the stages, which would repeat every calculation many times.
    fence = "LIMIT -1 OFFSET 0" if dialect == "sqlite" else "OFFSET 0"
    stages = []
    for stage, columns in groupby(sorted(compiler.columns.values(), key=lambda c: c.stage), lambda c: c.stage):
        selected = ",\n  ".join(f"{column.sql} AS {column.name}" for column in columns)
        stages.append(f"cpm_stage_{stage} AS (SELECT t.*,\n  {selected}\nFROM {source} AS t {fence})")
        source = f"cpm_stage_{stage}"
    final = ",\n  ".join(
        [*(f"t.{quoted(name)}" for name in keep), *outputs, f"{note} AS note", *([] if keep else ["t.*"])]
    )
    title = " ".join(model.heading.split())
    return (
        f"-- {title}, SHA-256 {model.sha256}\nWITH " + ",\n".join(stages) + f"\nSELECT\n  {final}\nFROM {source} AS t\n"
    )


def _cell(name: str, optional: bool, dialect: Dialect) -> str:
    # Always qualified: SQLite would take an unknown name in double quotes for text.
    return f"(to_jsonb(t) ->> {text(name)})" if optional and dialect == "postgresql" else f"t.{quoted(name)}"


def _read_input(compiler: Compiler, name: str, spec: Input, cell: str, dialect: Dialect) -> str:
    """Define the input, and give the condition under which its cell is invalid."""
    keys = [label_key(level) for level in spec.levels or ()]
    blank = ", ".join(text(word) for word in ("", *MISSING_WORDS) if word not in keys)
    written = f"LOWER(TRIM(CAST({cell} AS TEXT)))"
    word = compiler.define(f"{name} as text", case([(f"{written} NOT IN ({blank})", written)]))
    if spec.type == "number":
        if dialect == "sqlite":  # whose CAST would turn any word into 0
            parsed = case([(f"CAST({cell} AS REAL) = {cell}", f"CAST({cell} AS REAL)")])
        else:
            parsed = case(
                [(f"{word} ~ '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$'", f"CAST({word} AS FLOAT8)")]
            )
        value = compiler.define(f"{name} as a number", parsed)
        limits = [f"{value} {sign} {number(at)}" for sign, at in ((">=", spec.min), ("<=", spec.max)) if at is not None]
        limits += [f"{value} = FLOOR({value})"] if spec.whole else []
        value = case([(" AND ".join(limits), value)]) if limits else value
    else:
        meanings = {text(label_key(level)): _lowered_forms(level) for level in spec.levels or ()}
        for spelling, truth in () if keys else TRUTH_WORDS.items():
            meanings.setdefault(number(truth), []).append(spelling)
        for spellings in meanings.values():
            spellings += [f"{spelling}.0" for spelling in spellings if spelling.isdecimal()]
        value = case([(f"{word} IN ({', '.join(map(text, words))})", meaning) for meaning, words in meanings.items()])
    valid = compiler.define(name, value)
    if spec.missing is not None:
        assumed = text(label_key(spec.missing)) if isinstance(spec.missing, str) else number(spec.missing)
        compiler.define(name, case([(f"{word} IS NULL", assumed)], valid))
    return f"{word} IS NOT NULL AND {valid} IS NULL"


def _lowered_forms(level: str) -> list[str]:
    """What LOWER may make of the level's usual spellings. In SQLite it changes only A to Z."""
    spellings = (level, level.lower(), level.upper(), level.capitalize())
    return sorted({label_key(level), level.lower(), *(spelling.encode().lower().decode() for spelling in spellings)})


def _risk(compiler: Compiler, model: Model) -> str:
    if model.intercept is None:
        return "NULL"
    parts = [number(model.intercept)]
    for term, coefficient in model.coefficients.items():
        variable = compiler.references[term]
        parts.append(
            compiler.by_level(variable, coefficient, 0)
            if isinstance(coefficient, dict)
            else f"{number(coefficient)} * {variable}"
        )
    log_odds = compiler.define("(log odds)", "\n    + ".join(parts))
    # PostgreSQL treats overflow in EXP as an error.
    risk = case([(f"{log_odds} < -700", "0.0"), (f"{log_odds} > 700", "1.0")], f"1.0 / (1.0 + EXP(- {log_odds}))")
    return compiler.extreme(f"{number(model.multiplier)} * ({risk})", "1.0", "min") if model.multiplier else risk
