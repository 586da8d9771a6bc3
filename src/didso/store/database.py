"""The store's SQLite file: made private, versioned, and safe among threads and processes."""

from __future__ import annotations

import contextlib
import os
import secrets
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

from didso.core import limits
from didso.core.errors import StoreError

FORMAT = 1
_APPLICATION = 0x64696473  # "dids"
_SCHEMA = (
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE ledger (seq INTEGER PRIMARY KEY, hash TEXT NOT NULL, body TEXT NOT NULL)",
    # So that deleting the newest rows leaves a hole. AUTOINCREMENT would too, at a cost to appends.
    "CREATE TABLE deleted (seq INTEGER PRIMARY KEY)",
    "CREATE TRIGGER remember AFTER DELETE ON ledger"
    " BEGIN INSERT OR IGNORE INTO deleted VALUES (old.seq); END",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class WrongStore(StoreError):
    """A file that is no store of this release, which waiting will not mend."""


class Database:
    """One connection for the whole process, used under `lock`."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool) -> None:
        self.path = os.path.abspath(path)
        self.lock = threading.RLock()
        self.ledger_id = ""
        self.key = b""
        self._create = create
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        _databases.add(self)

    def connect(self) -> sqlite3.Connection:
        """The connection; a new one if the file was deleted or replaced. Hold `lock`."""
        if self._connection is not None:
            try:
                if os.stat(self.path).st_ino == self._inode:
                    return self._connection
            except FileNotFoundError:
                pass
            self.close()
        with self.errors():
            self._connection = self._open()
            self._closer = weakref.finalize(self, self._connection.close)
        return self._connection

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        """Turn the errors of SQLite and the system into ours."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            foreign = getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB"
            raise (WrongStore if foreign else StoreError)(f"store {self.path}: {error}") from None

    @contextlib.contextmanager
    def using(self) -> Iterator[sqlite3.Connection]:
        """The connection, for reads or single statements."""
        with self.lock, self.errors():
            yield self.connect()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The connection with the write lock. An inner transaction is part of the outer one."""
        with self.using() as connection:
            if connection.in_transaction:
                yield connection
                return
            with _immediately(connection):
                yield connection

    def has_table(self, name: str) -> bool:
        with self.using() as connection:
            found = connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,))
            return bool(found.fetchall())

    def close(self) -> None:
        with self.lock:
            if self._connection is not None:
                self._connection = None
                self._closer()

    def _open(self) -> sqlite3.Connection:
        if self._create:
            _make_private(self.path)
        elif not os.path.exists(self.path):
            raise StoreError(f"there is no store at {self.path}")
        if not os.path.isfile(self.path):
            raise WrongStore(f"{self.path} is not a file, so it cannot be a store")
        self._inode = os.stat(self.path).st_ino
        # SQLite can't open a WAL database in a read-only folder unless told that it won't change.
        frozen = not os.access(os.path.dirname(self.path), os.W_OK) and not self._create
        mode = "ro&immutable=1" if frozen and not os.path.exists(f"{self.path}-wal") else "rw"
        connection = sqlite3.connect(
            f"{Path(self.path).as_uri()}?mode={mode}",
            uri=True,
            timeout=limits.STORE_LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            if self._create and _is_blank(connection):
                os.chmod(self.path, 0o600)
                _set_up(connection)
            self._recognise(connection)
            # In WAL mode this survives a killed process; a power cut may lose the newest records.
            connection.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            connection.close()
            raise
        return connection

    def _recognise(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            what = "empty" if _is_blank(connection) else "another program's database"
            raise WrongStore(f"{self.path} is not a didso store: it is {what}")
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise WrongStore(
                f"store {self.path} has format {version}, and this release reads up to {FORMAT}; "
                "upgrade didso"
            )
        meta = dict(connection.execute("SELECT name, value FROM meta"))
        try:
            self.ledger_id, self.key = meta["ledger"], bytes.fromhex(meta["key"])
        except (KeyError, ValueError):
            raise WrongStore(f"store {self.path} is damaged: its id or key is gone") from None


def open_store(place: str | os.PathLike[str], *, create: bool) -> Database:
    """The store at a path. It connects on first use."""
    return Database(place, create=create)


@contextlib.contextmanager
def _immediately(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


def _make_private(path: str) -> None:
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        os.makedirs(folder, 0o700, exist_ok=True)
        if os.path.basename(folder) == ".didso":
            Path(folder, ".gitignore").write_text("*\n")
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))


def _is_blank(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _set_up(connection: sqlite3.Connection) -> None:
    deadline = time.monotonic() + limits.STORE_LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # This pragma does not wait for a lock as other statements do.
            if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
    with _immediately(connection):
        if _is_blank(connection):
            for statement in _SCHEMA:
                connection.execute(statement)
            meta = {"ledger": secrets.token_hex(8), "key": secrets.token_hex(32)}
            connection.executemany("INSERT INTO meta VALUES (?, ?)", meta.items())


_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_forking = threading.local()


def _before_fork() -> None:
    # A child would believe that it holds the parent's file locks, and lose what it appends.
    _forking.held = sorted(_databases, key=id)
    for database in _forking.held:
        database.lock.acquire()
        database.close()


def _after_fork() -> None:
    for database in _forking.__dict__.pop("held", ()):
        database.lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
