"""Storage that notices edits: documents filed under their digest, and events chained by hash."""

import hashlib
import json

import sqlalchemy as sa
from pydantic import ValidationError

from cpmregistry.errors import CpmError
from cpmregistry.records import Record, readable_json
from cpmregistry.registry.database import documents, events
from cpmregistry.registry.events import Event

NO_EVENT = "0" * 64


class Link(Record):
    sequence: int
    previous: str
    event: Event


class Tampered(CpmError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} was changed outside the registry, and is refused. Restore it from a backup.")


def digest_of(text: object) -> str:
    return hashlib.sha256(str(text).encode()).hexdigest()


class Ledger:
    """One transaction's view. Without a connection it is an empty registry."""

    def __init__(self, connection: sa.Connection | None) -> None:
        self.connection = connection

    def file(self, record: Record) -> str:
        assert self.connection
        content = readable_json(record.to_dict())
        digest = digest_of(content)
        stored = self.connection.scalar(sa.select(documents.c.content).where(documents.c.digest == digest))
        if stored is None:
            self.connection.execute(documents.insert().values(digest=digest, content=content))
        elif stored != content:
            raise Tampered(f"Document {digest[:12]}")
        return digest

    def document(self, digest: str, what: str) -> object:
        assert self.connection
        content = self.connection.scalar(sa.select(documents.c.content).where(documents.c.digest == digest))
        if digest_of(content) != digest:
            raise Tampered(what)
        return json.loads(content)

    def head(self) -> tuple[int, str]:
        """The newest event's number and hash."""
        newest = sa.select(events.c.sequence, events.c.hash).order_by(events.c.sequence.desc()).limit(1)
        row = self.connection.execute(newest).first() if self.connection else None
        return (row.sequence, row.hash) if row else (0, NO_EVENT)

    def append(self, event: Event) -> None:
        assert self.connection
        sequence, previous = self.head()
        content = json.dumps(Link(sequence=sequence + 1, previous=previous, event=event).to_dict(), ensure_ascii=False)
        row = {"sequence": sequence + 1, "name": event.name, "content": content, "hash": digest_of(content)}
        self.connection.execute(events.insert().values(row))

    def events(self) -> list[Event]:
        """Every event, oldest first, with the chain checked."""
        rows = self.connection.execute(sa.select(events).order_by(events.c.sequence)) if self.connection else ()
        found, previous = [], NO_EVENT
        for position, (sequence, name, content, stored_hash) in enumerate(rows, start=1):
            try:
                link = Link.model_validate_json(content)
            except ValidationError:
                link = None
            intact = link and (link.sequence, sequence, link.previous) == (position, position, previous)
            if not link or not intact or digest_of(content) != stored_hash or link.event.name != name:
                version = getattr(link and link.event, "version", None)
                raise Tampered(f"The history at event {position} ({name}{f'@{version}' if version else ''})")
            found.append(link.event)
            previous = stored_hash
        return found
