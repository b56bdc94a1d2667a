"""One name's versions, runs and decisions. Every status is derived from them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from cpmregistry.errors import CpmError
from cpmregistry.registry.committee import Committee
from cpmregistry.registry.events import Decided, Event, Ran, Registered
from cpmregistry.words import folded


@dataclass(frozen=True)
class Ruling:
    """A decision that has carried."""

    decision: str
    version: int
    effective: date
    votes: tuple[Decided, ...]


class Lineage:
    def __init__(self, name: str) -> None:
        self.name = name
        self.events: list[Event] = []
        self.versions: list[Registered] = []
        self.runs: list[Ran] = []
        self.rulings: list[Ruling] = []  # by effective date, and then as recorded
        self.last_ruling: dict[int, Ruling] = {}  # as recorded
        self.approvals: dict[int, list[Decided]] = defaultdict(list)  # not yet enough
        self.baseline: Registered | None = None

    @property
    def last_review(self) -> Ran | None:
        return next((run for run in reversed(self.runs) if not run.stale), None)

    def ruling_on(self, day: date) -> Ruling | None:
        """The approval in force that day, or the retirement that ended it."""
        current = None
        for ruling in (ruling for ruling in self.rulings if ruling.effective <= day):
            if ruling.decision == "approve" or (current and current.version == ruling.version):
                current = ruling
        return current

    def in_force(self, day: date) -> Registered | None:
        """The approved version; before any approval, the baseline."""
        if ruling := self.ruling_on(day):
            return self.versions[ruling.version - 1] if ruling.decision == "approve" else None
        baseline = self.baseline if self.baseline and self.baseline.recorded_at.date() <= day else None
        ended = baseline and any(r.version == baseline.version and r.effective <= day for r in self.rulings)
        return None if ended else baseline

    def scheduled(self, today: date) -> list[Ruling]:
        """Decisions that have carried, and are yet to take effect."""
        return [ruling for ruling in self.rulings if ruling.effective > today]

    def status(self, version: Registered, today: date) -> str:
        last = self.last_ruling.get(version.version)
        if last is None and not version.baseline:
            return "candidate"
        if self.in_force(today) is version:
            return "approved" if self.ruling_on(today) else "baseline"
        if last is None or (last.decision == "approve" and last.effective <= today):
            return "superseded"
        return {"approve": "approved", "reject": "rejected", "retire": "retired"}[last.decision]

    def objections(self, version: Registered, effective: date, today: date) -> list[str]:
        """What an approval would have to override. A version that was once approved has been judged already.

        Overrides are stored in these words and checked on every read, so rewording one needs a migration.
        """
        status, found = self.status(version, today), []
        if status == "rejected":
            found.append("It was rejected.")
        found += [
            f"Version {ruling.version} is approved to take its place on {ruling.effective}."
            for ruling in self.scheduled(max(effective, today))
            if ruling.decision == "approve" and ruling.version != version.version
        ]
        if status in ("candidate", "rejected"):
            day, own = max(effective, today), [parent.version for parent in version.parents if parent.name == self.name]
            current = self.in_force(day)
            if own and (current or self.ruling_on(day)) and (current and current.version) not in own:
                found.append(f"Its parent, version {own[0]}, is not in force.")
            judged = next((run for run in reversed(self.runs) if version.version in (run.version, run.candidate)), None)
            if judged and version.version in judged.failed:
                found.append("It failed its plan's criteria.")
        return found

    def apply(self, event: Registered | Ran | Decided, committee: Committee) -> None:
        if isinstance(event, Registered):
            if event.version != len(self.versions) + 1:
                raise CpmError(f"Version {event.version} is out of order.")
            if event.baseline and (self.baseline or self.rulings):
                raise CpmError("Only the first model under a name is in force without approval.")
            self.versions.append(event)
            self.baseline = event if event.baseline else self.baseline
        elif isinstance(event, Ran):
            self.runs.append(event)
        else:
            self._check(event)
            self._decide(event, committee)
        self.events.append(event)

    def _check(self, event: Decided) -> None:
        if not 1 <= event.version <= len(self.versions) or self.versions[event.version - 1].sha256 != event.sha256:
            raise CpmError("The decision names a version that does not exist.")
        version, today = self.versions[event.version - 1], event.recorded_at.date()
        holds = self.in_force(event.effective) is version
        if event.decision == "retire" and not holds:
            raise CpmError(f"{version} is not in force on {event.effective}, so it cannot be retired then.")
        if (event.effective - today).days > 366:
            raise CpmError(f"A decision may take effect up to a year ahead, and {event.effective} is further off.")
        pending = self.in_force(today) is not version and any(
            (ruling.decision, ruling.version) == ("approve", event.version) for ruling in self.scheduled(today)
        )
        if event.decision == "reject" and (status := self.status(version, today)) != "candidate" and not pending:
            raise CpmError(
                f"Only a candidate, or an approval yet to take effect, can be rejected. {version} is {status}."
            )
        if event.decision == "approve":
            if folded(event.by) == folded(version.by):
                raise CpmError(f"{event.by} proposed {version}, so someone else must approve it.")
            if holds and self.ruling_on(event.effective):
                raise CpmError(f"{version} is already in force on {event.effective}.")
            if unmet := [
                each for each in self.objections(version, event.effective, today) if each not in event.overrides
            ]:
                raise CpmError(f"{version} needs an override (--override), which is recorded. {' '.join(unmet)}")

    def _decide(self, event: Decided, committee: Committee) -> None:
        earlier = self.approvals[event.version]
        if event.decision == "approve" and not committee.carries(earlier, event):
            earlier.append(event)
            return
        counted = committee.standing(earlier) if event.decision == "approve" else []
        votes = (*(vote for vote in earlier if vote in counted), event)
        ruling = Ruling(event.decision, event.version, max(vote.effective for vote in votes), votes)
        del self.approvals[event.version]
        self.last_ruling[event.version] = ruling
        if event.decision == "reject":
            withdrawn = [each for each in self.scheduled(event.recorded_at.date()) if each.version == event.version]
            self.rulings = [each for each in self.rulings if each not in withdrawn]
        else:
            self.rulings = sorted([*self.rulings, ruling], key=lambda each: each.effective)
