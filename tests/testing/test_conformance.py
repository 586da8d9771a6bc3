"""Our own sources pass the kit, and careless ones don't."""

import contextlib
import functools
from urllib.parse import unquote

import pytest

import didso
from didso.testing import check_source


def test_sql(db):
    db.run("CREATE TABLE kv (key TEXT PRIMARY KEY, value TEXT)")

    @contextlib.contextmanager
    def outage():
        db.run("ALTER TABLE kv RENAME TO away")
        yield
        db.run("ALTER TABLE away RENAME TO kv")

    upsert = "INSERT INTO kv VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
    for source in (db.url, db.connection):
        for read in (
            didso.rows("db", "kv", key="{key}"),
            didso.query("db", "SELECT value FROM kv WHERE key = :key"),
        ):
            check_source(
                source,
                read,
                write=functools.partial(db.run, upsert),
                delete=functools.partial(db.run, "DELETE FROM kv WHERE key = ?"),
                value=lambda rows: rows[0]["value"],
                outage=outage,
            )


def test_files(here):
    (folder := here / "files").mkdir()

    @contextlib.contextmanager
    def outage():
        folder.rename("away")
        yield
        (here / "away").rename(folder)

    check_source(
        None,
        didso.file("files/{key}"),
        write=lambda key, text: (folder / key).write_text(text, "utf-8"),
        delete=lambda key: (folder / key).unlink(),
        value=str,
        outage=outage,
    )


class Shelf:
    def __init__(self):
        self.held, self.down = {}, False

    def read(self, key):
        if self.down:
            raise ConnectionError
        return {"value": self.held[key]} if key in self.held else didso.ABSENT

    @contextlib.contextmanager
    def outage(self):
        self.down = True
        yield
        self.down = False

    def check(self, source=None, read=None):
        check_source(
            source or self,
            read or didso.read("shelf", key="{key}"),
            write=self.held.__setitem__,
            delete=self.held.pop,
            value=lambda data: data["value"],
            outage=self.outage,
        )


def test_rest(web):
    shelf = Shelf()

    def answer(request):
        found = (503, {}) if shelf.down else shelf.read(unquote(request.path[1:]))
        return (404, {}) if found is didso.ABSENT else found

    web.routes["*"] = answer
    shelf.check({"url": web.url, "absent": [404]}, didso.resource("api", "/{key}"))


class AsyncShelf(Shelf):
    async def read(self, key):
        return super().read(key)


@pytest.mark.parametrize("kind", [Shelf, AsyncShelf])
def test_an_own_source(kind):
    (shelf := kind()).check()
    assert shelf.held == {}


class Swallowing(Shelf):
    def read(self, key):
        return didso.ABSENT if self.down else super().read(key)


class Caching(Shelf):
    read = functools.cache(Shelf.read)


class Globbing(Shelf):
    def read(self, key):
        return super().read("k" if key == "*" else key)


class Ticking(Shelf):
    ticks = 0

    def read(self, key):
        self.ticks += 1
        found = super().read(key)
        return found if found is didso.ABSENT else {**found, "at": self.ticks}


@pytest.mark.parametrize(
    ("kind", "fault"),
    [(Swallowing, "an outage"), (Caching, "cache"), (Globbing, r"key '\*'"), (Ticking, "differ")],
)
def test_the_kit_names_what_a_careless_source_gets_wrong(kind, fault):
    with pytest.raises(AssertionError, match=fault):
        kind().check()
