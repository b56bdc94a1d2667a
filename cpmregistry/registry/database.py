"""Connecting to the registry's database, and keeping its tables up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from cpmregistry.disk import explained
from cpmregistry.errors import CpmError

REVISIONS = ("1",)  # oldest first; listed here so that Alembic is imported only to migrate
_WAIT_SECONDS = 300  # for another writer

documents = sa.table("documents", sa.column("digest"), sa.column("content"))
events = sa.table("events", sa.column("sequence"), sa.column("name"), sa.column("content"), sa.column("hash"))


class Database:
    def __init__(self, location: str | Path) -> None:
        try:
            is_url = "://" in str(location)
            url = sa.make_url(str(location)) if is_url else sa.URL.create("sqlite", database=str(location))
        except (SQLAlchemyError, ValueError):
            raise CpmError("The registry's URL cannot be read. Write it as sqlite:///path/to/file.db.") from None
        if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
            raise CpmError("The registry must be a SQLite file.")
        self.path = Path(url.database or "").expanduser()
        self.url = url.set(database=str(self.path))

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[sa.Connection | None]:
        """Writers take turns. A reader of a registry that does not exist gets None, and creates nothing."""
        if not writing and not self.path.exists():
            yield None
            return
        with explained("create", self.path.parent):
            self.path.parent.mkdir(parents=True, exist_ok=True)
        # With the driver's own transactions off, BEGIN can take the write lock before anything is read.
        arguments = {"timeout": _WAIT_SECONDS, "isolation_level": None}
        engine = sa.create_engine(self.url, connect_args=arguments, poolclass=sa.NullPool, hide_parameters=True)
        try:
            with engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection if self._prepared(connection, writing) else None
        except SQLAlchemyError as error:
            raise CpmError(f"The registry {self} cannot be used: {getattr(error, 'orig', error)}.") from None

    def _prepared(self, connection: sa.Connection, writing: bool) -> bool:
        tables = sa.inspect(connection).get_table_names()
        if tables and not {"alembic_version", "events"} <= set(tables):
            raise CpmError(f"{self} is a database, but not a registry. It was left untouched.")
        if not tables and not writing:
            return False
        revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if tables else None
        if tables and revision not in REVISIONS:
            raise CpmError(f"The registry {self} is from a newer release. It was left untouched; upgrade to open it.")
        if revision != REVISIONS[-1]:
            _migrate(connection)
        return True


def _migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
