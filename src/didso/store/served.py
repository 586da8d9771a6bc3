"""The service's operations, kept where every instance can finish them."""

from __future__ import annotations

from typing import NamedTuple

from didso.store.ledger import Ledger

TABLE = "served_1"
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS served_1 (id TEXT PRIMARY KEY, actor TEXT NOT NULL,"
    " tool TEXT NOT NULL, began BIGINT NOT NULL, ended BIGINT NOT NULL,"
    " expires DOUBLE PRECISION NOT NULL, spots TEXT NOT NULL, body TEXT NOT NULL,"
    " answer TEXT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS served_1_ended ON served_1 (ended, actor)",
)
_OPEN = "(SELECT count(*) FROM served_1 WHERE ended = 0 AND actor = ? AND expires > ?)"
_PAGE = 100


class Served(NamedTuple):
    """One operation. The ledger's numbers put it in order with those of other instances."""

    id: str
    actor: str
    tool: str
    began: int
    """The ledger's length before the before-state was read."""
    ended: int
    """The number of its verdict's record; 0 while it is open."""
    expires: float
    """When it is given up, or once it has ended, when it is forgotten."""
    spots: str
    body: str
    answer: str


def standing(ledger: Ledger, actor: str, now: float) -> tuple[int, int]:
    """The ledger's length, and how many operations the actor has open."""
    with ledger.database.using() as connection:
        select = f"SELECT (SELECT coalesce(max(seq), 0) FROM ledger), {_OPEN}"
        [(length, count)] = connection.execute(select, (actor, now)).fetchall()
    return length, count


def add(ledger: Ledger, row: Served, most: int, now: float) -> bool:
    """False if its actor has `most` open already."""
    with ledger.database.using() as connection:
        insert = f"INSERT INTO served_1 SELECT ?, ?, ?, ?, ?, ?, ?, ?, ? WHERE {_OPEN} < ?"
        return bool(connection.execute(insert, (*row, row.actor, now, most)).rowcount)


def find(ledger: Ledger, id: str) -> Served | None:
    with ledger.database.using() as connection:
        rows = connection.execute("SELECT * FROM served_1 WHERE id = ?", (id,)).fetchall()
    return Served._make(rows[0]) if rows else None


def end(ledger: Ledger, row: Served) -> bool:
    """In the transaction that appends its verdict. False if it has ended already."""
    with ledger.database.using() as connection:
        update = (
            "UPDATE served_1 SET ended = ?, expires = ?, spots = ?, body = ?, answer = ?"
            " WHERE id = ? AND ended = 0"
        )
        return bool(connection.execute(update, (*row[4:], row.id)).rowcount)


def overlapping(ledger: Ledger, id: str, began: int, now: float) -> list[str]:
    """The spots of the others that are open, or that ended after this one began."""
    with ledger.database.using() as connection:
        select = (
            "SELECT spots FROM served_1 WHERE ((ended = 0 AND expires > ?) OR ended > ?)"
            " AND id != ?"
        )
        return [spots for (spots,) in connection.execute(select, (now, began, id)).fetchall()]


def overdue(ledger: Ledger, now: float) -> list[str]:
    """The ids of some that are open past their time."""
    with ledger.database.using() as connection:
        select = "SELECT id FROM served_1 WHERE ended = 0 AND expires <= ? LIMIT ?"
        return [id for (id,) in connection.execute(select, (now, _PAGE)).fetchall()]


def forget(ledger: Ledger, now: float) -> int:
    """Delete those that have ended, and that no open operation or attestation can ask about."""
    with ledger.database.transaction() as connection:
        delete = "DELETE FROM served_1 WHERE ended > 0 AND expires <= ?"
        return int(connection.execute(delete, (now,)).rowcount)
