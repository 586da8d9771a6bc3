"""Sources as the service needs them: blind to its secrets, and alike in every instance."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from didso.core.reads import Request
from didso.sources import files
from didso.sources.registry import Sources
from didso.sources.session import Session, qualified
from didso.sources.source import Unreadable, steady_hash
from didso.sources.sqlite import Sqlite, SqliteSession
from didso.sources.statements import Table


def adapt(sources: Sources, private: Iterable[str]) -> None:
    """`private` are the files and folders that no caller's path may lead to."""
    sources._built_in["Files"] = _Files(private)
    for name, source in sources.named.items():
        if isinstance(source, Sqlite):
            sources.named[name] = _Sqlite(source._path, source.caps)


class _Files(files.Files):
    def __init__(self, private: Iterable[str]) -> None:
        self._private = tuple(os.path.join(os.path.realpath(each), "") for each in private)

    def read(self, request: Request, before: bool) -> Any:
        path = files.located(request)
        # "Does it contain this text?" would give a key away, a letter at a time.
        if os.path.join(os.path.realpath(path), "").startswith(self._private):
            raise Unreadable("the path is one of the service's own files")
        return super().read(request, before)


class _Session(SqliteSession):
    """Within one process, a quicker hash will do."""

    def digests(self, table: Table, columns: list[str], limit: int) -> dict[Any, int] | list[int]:
        shown = qualified(dict.fromkeys((*table.key, *columns)))
        rows = self.all(f"SELECT {shown} FROM {table.sql} t LIMIT {limit}")
        if table.key:
            return {row[: len(table.key)]: steady_hash(row) for row in rows}
        return list(map(steady_hash, rows))


class _Sqlite(Sqlite):
    def _watch(self, session: Session, request: Request) -> tuple[Any, tuple[str, ...]]:
        assert isinstance(session, SqliteSession)
        return super()._watch(_Session(session.connection), request)
