"""`didso ledger`."""

from __future__ import annotations

import json
import sys
import time
from typing import BinaryIO

import click

from didso.cli.options import config_option, format_option, store_option, store_path
from didso.core.values import counted
from didso.store import chain
from didso.store.database import open_store
from didso.store.ledger import Ledger

_POLL_SECONDS = 0.2


def _ledger(store: str | None, config: str | None) -> Ledger:
    return Ledger(open_store(store_path(store, config), create=False))


@click.group("ledger")
def command() -> None:
    """The hash-chained record of every verdict."""


@command.command()
@click.option("--file", type=click.File("rb"), help="An exported ledger; - for standard input.")
@format_option
@config_option
@store_option
def verify(file: BinaryIO | None, form: str, config: str | None, store: str | None) -> int:
    """Check the chain. Exits 2 if it is broken, naming the record, and 3 if it has none."""
    if file is None:
        found = _ledger(store, config).verify()
    else:
        found = chain.verify(chain.read_export(iter(lambda: file.read(2**16), b"")), in_file=True)
    if form == "json":
        click.echo(json.dumps({"intact": not found.fault, **found._asdict()}))
    elif found.fault:
        click.echo(f"{'empty' if found.fault == 'empty' else 'broken'}: {found.message}")
    else:
        click.echo(f"intact: {counted(found.records, 'record')}, head {found.head}")
    return {"": 0, "empty": 3}.get(found.fault, 2)


@command.command()
@format_option
@config_option
@store_option
def export(form: str, config: str | None, store: str | None) -> None:
    """Print the ledger as JSON Lines. It holds no values and no key."""
    out = sys.stdout.buffer
    for entry in _ledger(store, config).entries():
        out.write(f"{entry.line()}\n".encode())
    out.flush()


@command.command()
@click.option("-n", "count", default=10, type=click.IntRange(0), help="How many. Default: 10.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing records as they come.")
@format_option
@config_option
@store_option
def tail(count: int, follow: bool, form: str, config: str | None, store: str | None) -> None:
    """Print the newest records."""
    ledger = _ledger(store, config)
    shown = ledger.length() - count
    while True:
        for entry in ledger.entries(max(shown, 0)):
            click.echo(entry.line() if form == "json" else _summary(entry))
            shown = entry.place
        if not follow:
            return
        time.sleep(_POLL_SECONDS)


def _summary(entry: chain.Entry) -> str:
    record = entry.record() or {"kind": "damaged"}
    words = [entry.place, record.get("time"), record.get("tool") or record.get("kind")]
    words += [record.get(name) for name in ("status", "reason", "actor")]
    line = "  ".join(str(word) for word in words if word is not None)
    return "".join(each if each.isprintable() else "?" for each in line)
