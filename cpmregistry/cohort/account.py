"""The account of every row that was read."""

from cpmregistry.records import Record


class Loss(Record):
    reason: str
    patients: int
    events: int


class Tally(Record):
    subject: str
    patients: int


class UnappliedExclusion(Record):
    reason: str
    needs: tuple[str, ...]


class Account(Record):
    """`rows` is the patients analysed plus those in `left_out`, where each row is counted once."""

    source: str
    rows: int
    events: int
    left_out: tuple[Loss, ...]
    not_applied: tuple[UnappliedExclusion, ...]
    unchecked: tuple[Tally, ...]  # kept although an exclusion could not be checked
    not_recorded: tuple[Tally, ...]  # analysed under the model's rule for a missing value
    treated_as_missing: tuple[Tally, ...]
    notes: tuple[str, ...]
