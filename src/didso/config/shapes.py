"""Checks decoded TOML against the schema, and says where each fault is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect as types

from didso.core.errors import did_you_mean


class Problem(NamedTuple):
    """A fault in a contract file, and the dotted key that it is at."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


def drop_faults(value: Any, section: type[msgspec.Struct], place: str = "") -> Iterator[Problem]:
    """Report unknown keys and wrong types in a table, and take them out of it."""
    fields = {field.encode_name: field for field in msgspec.structs.fields(section)}
    for name in list(value):
        here = f"{place}.{name}" if place else name
        if name not in fields:
            del value[name]
            yield Problem(here, f"unknown key{did_you_mean(name, fields)}")
            continue
        for table, inner, inside in _tables(value[name], types.type_info(fields[name].type), here):
            yield from drop_faults(table, inner, inside)
        try:
            msgspec.convert(value[name], fields[name].type)
        except msgspec.ValidationError as error:
            message = str(error).replace(" | null", "").replace("`object", "`table")
            yield Problem(here, message[0].lower() + message[1:])
            del value[name]


def _tables(value: Any, kind: types.Type, place: str) -> Iterator[tuple[Any, Any, str]]:
    """The tables inside a value that the schema has a section for."""
    if isinstance(kind, types.Metadata):
        yield from _tables(value, kind.type, place)
    elif isinstance(kind, types.UnionType):
        for option in kind.types:
            yield from _tables(value, option, place)
    elif isinstance(kind, types.StructType) and isinstance(value, dict):
        yield value, kind.cls, place
    elif isinstance(kind, types.DictType) and isinstance(value, dict):
        for name, item in value.items():
            yield from _tables(item, kind.value_type, f"{place}.{name}")
    elif isinstance(kind, types.ListType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _tables(item, kind.item_type, f"{place}[{index}]")
