"""Who may decide, and how many must agree."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from cpmregistry.errors import CpmError
from cpmregistry.registry.events import Governed, Signable
from cpmregistry.registry.signatures import is_genuine, message
from cpmregistry.words import folded, listed


class Committee:
    def __init__(self) -> None:
        self.keys: dict[str, tuple[str, str]] = {}  # the name as enrolled and the key, by folded name
        self.required = 1
        self.history: list[Governed] = []
        self.motions: dict[Hashable, list[Governed]] = defaultdict(list)

    def authenticate(self, event: Signable, previous: str) -> None:
        if not self.keys:
            if event.signature:
                raise CpmError("No reviewer is enrolled, so a signature cannot be checked. Enrol one first.")
            return
        if folded(event.by) not in self.keys:
            raise CpmError(f"{event.by} is not enrolled. The reviewers are {listed(n for n, _ in self.keys.values())}.")
        if not is_genuine(self.keys[folded(event.by)][1], event.signature, message(event, previous)):
            raise CpmError(f"This must be signed with the key that is enrolled for {event.by} (--key).")

    def standing(self, votes: Iterable[Signable]) -> list[Signable]:
        """The votes of those who are still reviewers."""
        return [vote for vote in votes if not self.keys or folded(vote.by) in self.keys]

    def carries(self, earlier: Iterable[Signable], vote: Signable) -> bool:
        """Whether this vote makes enough."""
        voters = {folded(each.by) for each in self.standing(earlier)}
        if folded(vote.by) in voters:
            raise CpmError(f"{vote.by} has already voted for this. It needs {self.required} different reviewers.")
        return len(voters) + 1 >= self.required

    def apply(self, event: Governed) -> None:
        """A change needs as many reviewers as an approval does, or one of them could lower that number alone."""
        name = folded(event.reviewer or "")
        if event.change == "enrol" and (name in self.keys or event.key in dict(self.keys.values()).values()):
            raise CpmError("That name or that key is already enrolled. To change a key, remove the reviewer first.")
        if event.change == "remove" and name not in self.keys:
            raise CpmError(f"{event.reviewer} is not enrolled.")
        if event.change != "enrol" and len(self.keys) - (event.change == "remove") < (event.approvals or self.required):
            raise CpmError("That would leave fewer reviewers than a decision needs. Enrol another first.")
        motion = (event.change, name, event.key, event.approvals)
        if not self.carries(self.motions[motion], event):
            self.motions[motion].append(event)
        else:
            del self.motions[motion]
            if event.change == "enrol":
                self.keys[name] = (event.reviewer or "", event.key or "")
            elif event.change == "remove":
                del self.keys[name]
            else:
                self.required = event.approvals or 1
        self.history.append(event)
