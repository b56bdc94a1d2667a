"""Deciding, for every row of a table, whether the model can score it, and if not, why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from cpmregistry.cohort.account import Account, Loss, Tally, UnappliedExclusion, UnitLoss
from cpmregistry.cohort.cohort import Cohort
from cpmregistry.cohort.mapping import ColumnMapper
from cpmregistry.cohort.settings import EVERY_COLUMN, DataSettings
from cpmregistry.cohort.subgroups import Subgroup
from cpmregistry.cohort.table import Table, header_key
from cpmregistry.errors import CpmError
from cpmregistry.spec.expression import ExpressionError, names_in, tests_for_missing
from cpmregistry.spec.merging import QUALIFIER
from cpmregistry.spec.model import Model, Rule
from cpmregistry.spec.scoring import Scorer
from cpmregistry.spec.values import Fault, Labels, Mask, Values, constant, day_number, is_missing
from cpmregistry.words import counted, did_you_mean, listed, quotable

ALREADY_FITTED = "From the period that fitted the model"


@dataclass(frozen=True)
class Screening:
    everyone: Cohort
    reasons: Labels  # missing where the row is analysed
    account: Account
    considered: Mask  # inside the filter and the period
    exclusions: dict[str, Mask]  # everyone whom each rule applies to

    @property
    def incomplete(self) -> Mask:
        return self.reasons.lookup([loss.incomplete for loss in self.account.left_out], False)


def screen(
    model: Model, mapper: ColumnMapper, after: date | None = None, groups: Mapping[str, Subgroup] = {}
) -> Screening:
    """With `after`, and dates in the data, only later patients are analysed."""
    table, settings = mapper.table, mapper.settings
    mapper.faults = []
    absent = _absent_inputs(model, mapper)
    ledger = _Ledger(table.size)

    if settings.where:
        chosen = mapper.numbers(settings.where, "boolean")
        ledger.leave_out(chosen == 0, f"Outside the filter {settings.where}", by_design=True)
        ledger.leave_out(np.isnan(chosen), f"A value needed by the filter {settings.where} is missing")
    filter_faults = len(mapper.faults)

    inputs: dict[str, Values] = {}
    faults_of: dict[str, list[Fault]] = {}
    for name, spec in model.inputs.items():
        before = len(mapper.faults)
        inputs[name] = constant(None, spec.type, table.size) if name in absent else mapper.input(name, spec, model)
        faults_of[name] = mapper.faults[before:]
    scorer = Scorer(model, inputs, table.size)
    everyone = Cohort(
        outcome=mapper.outcome(settings.outcome or "missing"),
        inputs=inputs,
        units=mapper.units(settings.unit) if settings.unit else None,
        dates=mapper.dates(settings.date) if settings.date else None,
        groups={name: group.read(mapper) for name, group in groups.items()},
        scorers=[scorer],
    )
    if after and everyone.dates is not None:
        ledger.leave_out(everyone.dates <= day_number(after), f"{ALREADY_FITTED} (up to {after})", by_design=True)
        undated = np.isnan(everyone.dates) & ~np.any(
            [np.zeros(table.size, bool), *(f.rows for f in mapper.faults)], axis=0
        )
        ledger.leave_out(undated, "No date, so may have fitted the model")
    considered = ledger.kept.copy()

    def behind(rule: Rule) -> list[str]:
        return model.inputs_behind(names_in(rule.when))

    def lacking(rule: Rule) -> tuple[str, ...]:
        return tuple(name for name in behind(rule) if name in absent and not model.inputs[name].may_be_absent)

    # An invalid value matters unless its row is left out for a reason that does not rest on an invalid value.
    matters = ledger.kept.copy()
    verdicts = [(rule, scorer.condition(rule.when)) for rule in model.exclude if not lacking(rule)]
    for rule, applies in verdicts:
        excluded = applies == 1
        ledger.leave_out(excluded, f"Excluded: {rule.reason}", by_design=not tests_for_missing(rule.when))
        for fault in (fault for name in behind(rule) for fault in faults_of[name]):
            excluded &= ~fault.rows
        matters &= ~excluded
    for rule in (rule for rule in model.invalid if not lacking(rule)):
        impossible = scorer.condition(rule.when) == 1
        subject = f"The combination of {listed(behind(rule))}"
        mapper.report(Fault(subject, f"is invalid ({rule.reason})", "Correct those rows.", impossible))
        ledger.leave_out(impossible, f"Invalid: {rule.reason}")
    if settings.outcome:
        ledger.leave_out(np.isnan(everyone.outcome), "Outcome not recorded")
    gaps = {name: is_missing(inputs[name]) for name in model.scoring_inputs()}
    for name in (name for name in gaps if model.inputs[name].required):
        ledger.leave_out(gaps[name], f"Not recorded: {name}")
    for name in model.results:
        ledger.leave_out(is_missing(scorer[name]), f"Cannot be calculated: {name}")

    faults = [
        *((fault, fault.rows) for fault in mapper.faults[:filter_faults]),
        *((fault, fault.rows & matters) for fault in (*mapper.faults[filter_faults:], *scorer.faults)),
    ]
    invalid = _judge(faults, table, settings)
    exclusions = {rule.reason: applies == 1 for rule, applies in verdicts}
    had_event = everyone.outcome == 1
    account = Account(
        source=table.name,
        rows=table.size,
        events=int(had_event.sum()),
        left_out=ledger.losses(had_event),
        incomplete_by_unit=ledger.losses_by_unit(had_event, everyone.units),
        not_applied=tuple(UnappliedExclusion(reason=r.reason, needs=lacking(r)) for r in model.exclude if lacking(r)),
        unchecked=ledger.tallies([(rule.reason, np.isnan(applies)) for rule, applies in verdicts]),
        not_recorded=ledger.tallies([(name, rows) for name, rows in gaps.items() if name not in absent]),
        treated_as_missing=invalid,
        notes=tuple(dict.fromkeys(mapper.notes)),
    )
    return Screening(everyone, Labels(ledger.codes, tuple(ledger.reasons)), account, considered, exclusions)


class _Ledger:
    """Gives each row the first reason that applies to it."""

    def __init__(self, size: int) -> None:
        self.codes = np.full(size, -1, dtype=np.int32)
        self.kept = np.ones(size, dtype=bool)
        self.reasons: list[str] = []
        self.incomplete: list[bool] = []

    def leave_out(self, rows: Mask, reason: str, by_design: bool = False) -> None:
        if (rows := rows & self.kept).any():
            if reason not in self.reasons:
                self.reasons.append(reason)
                self.incomplete.append(not by_design)
            self.codes[rows] = self.reasons.index(reason)
            self.kept &= ~rows

    def losses(self, had_event: Mask) -> tuple[Loss, ...]:
        everyone = Labels(self.codes, tuple(self.reasons))
        counts = zip(self.reasons, everyone.counts(), everyone[had_event].counts(), self.incomplete, strict=True)
        return tuple(Loss(reason=r, patients=n, events=events, incomplete=lost) for r, n, events, lost in counts)

    def losses_by_unit(self, had_event: Mask, units: Labels | None) -> tuple[UnitLoss, ...]:
        if units is None or not any(self.incomplete):
            return ()
        lost = np.array([*self.incomplete, False])[self.codes]
        counts = (units[rows].counts().tolist() for rows in (lost, lost & had_event, self.kept, self.kept & had_event))
        rows = zip(units.levels, *counts, strict=True)
        return tuple(UnitLoss(**dict(zip(UnitLoss.model_fields, row, strict=True))) for row in rows if row[1])

    def tallies(self, groups: Sequence[tuple[str, Mask]]) -> tuple[Tally, ...]:
        counts = ((subject, int(np.count_nonzero(rows & self.kept))) for subject, rows in groups)
        return tuple(Tally(subject=subject, patients=count) for subject, count in counts if count)


def _absent_inputs(model: Model, mapper: ColumnMapper) -> set[str]:
    """The inputs that the data may do without, and does. Any other absent column is refused."""
    settings, table = mapper.settings, mapper.table
    known = {*mapper.inputs, *(name.partition(QUALIFIER)[0] for name in mapper.inputs)}
    problems = [
        f"'{name}' is mapped, but is not an input of {model.name}.{did_you_mean(name, known)}"
        for name in settings.inputs
        if name not in known and name.partition(QUALIFIER)[0] not in known
    ]
    headings = set(map(header_key, table.header))
    problems += [
        f"For missing_codes: there is no column '{column}'.{did_you_mean(column, table.header)}"
        for column in settings.missing_codes
        if column != EVERY_COLUMN and header_key(column) not in headings
    ]
    roles = {"the outcome": settings.outcome, "the unit": settings.unit, "the date": settings.date}
    roles |= {"the filter": settings.where} | {f"input {name}": text for name, text in settings.inputs.items()}
    for role, source in roles.items():
        try:
            columns = mapper.absent_columns(source) if source else []
        except ExpressionError as error:
            problems.append(f"For {role}: {error}{did_you_mean(source or '', table.header)}")
            continue
        for column in columns:
            advice = did_you_mean(column, table.header)
            spec = model.inputs.get(role.removeprefix("input "))
            if spec and column in (spec.levels or ()):
                advice = f" To give every row that level, put it in quotes within quotes: \"'{column}'\"."
            problems.append(f"For {role}: there is no column '{column}'.{advice}")
    absent = {name for name in model.inputs if mapper.source(name, model) is None}
    for name in model.scoring_inputs():
        spec = model.inputs[name]
        if name in absent and not spec.may_be_absent:
            advice = did_you_mean(name, table.header) + f" Map it with --map {name}=COLUMN, or under the plan's inputs"
            if spec.levels:
                advice += f"; for one level throughout, map it to \"'{spec.levels[0]}'\""
            elif not spec.required:
                advice += "; if it is never recorded, map it to `missing`"
            problems.append(f"For input {name}: there is no column of that name.{advice}.")
    if problems:
        raise CpmError("\n  ".join([f"{table.name} does not match the model and settings:", *problems]))
    return absent


def _judge(faults: Sequence[tuple[Fault, Mask]], table: Table, settings: DataSettings) -> tuple[Tally, ...]:
    """Refuse invalid values, or count them if the user chose to treat them as missing."""
    merged: dict[tuple[str, str], tuple[Fault, Mask]] = {}
    for fault, rows in faults:
        if rows.any():
            key = (fault.subject, fault.problem)
            merged[key] = (fault, rows | merged[key][1] if key in merged else rows)
    # When most of a column is invalid, its unit or coding is wrong, and the values that pass are wrong too.
    refused = [(f, rows) for f, rows in merged.values() if settings.invalid == "stop" or _mostly_invalid(f)]
    if refused:
        lines = [
            f"{fault.subject} {fault.problem} in {counted(int(rows.sum()), 'row')}, "
            f"{table.places(rows)}{_examples(fault, rows)}. {fault.remedy}"
            for fault, rows in refused
        ]
        if not all(_mostly_invalid(fault) for fault, _ in refused):
            lines.append("To treat such values as missing, and count them, set invalid (--invalid) to `missing`.")
        raise CpmError("\n  ".join([f"{table.name} has invalid values:", *lines]))
    return tuple(
        Tally(subject=f"{fault.subject} {fault.problem}", patients=int(rows.sum())) for fault, rows in merged.values()
    )


def _mostly_invalid(fault: Fault) -> bool:
    recorded = len(fault.rows) if fault.values is None else int((~is_missing(fault.values)).sum())
    return bool(fault.rows.sum() > max(recorded * fault.tolerable_share, 10))


def _examples(fault: Fault, rows: Mask) -> str:
    if isinstance(fault.values, Labels):
        shown = [repr(fault.values.levels[code]) for code in np.flatnonzero(fault.values[rows].counts())[:10]]
    else:
        shown = [] if fault.values is None else [f"{value:g}" for value in np.unique(fault.values[rows])[:10]]
    return f": {listed(shown)}" if quotable(shown) else ""
