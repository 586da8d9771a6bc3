"""A store of each kind that is ready for work keys."""

import pytest

import didso
from didso.store.database import open_store
from didso.store.ledger import Ledger


@pytest.fixture
def work(store):
    with didso.Work(store) as made:
        made.init()
        yield made


@pytest.fixture
def ledger(work, store):
    """The same store, on a connection of its own."""
    made = Ledger(open_store(store, create=False))
    yield made
    made.database.close()


@pytest.fixture
def sql(ledger):
    """Runs a statement behind didso's back, and gives its rows."""

    def run(statement, *values):
        with ledger.database.using() as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    return run
