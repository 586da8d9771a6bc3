"""`didso store`."""

from __future__ import annotations

import json
from contextlib import closing

import click

from didso.cli.options import format_option
from didso.core.values import counted
from didso.gates import memory
from didso.store import copying, operations, runs, work
from didso.store.database import open_store
from didso.work import leases

_TABLES = {
    "operations": [operations.SCHEMA],
    "runs": [runs.SCHEMA],
    "leases": [leases.SCHEMA],
    **dict.fromkeys(work.TABLES, work.SCHEMA),
    **dict.fromkeys(memory.TABLES, memory.SCHEMA),
}


@click.group("store")
def command() -> None:
    """The store as a whole."""


@command.command()
@click.argument("source")
@click.argument("target")
@format_option
def copy(source: str, target: str, form: str) -> None:
    """Copy a store to a new one, with its chain intact. Each is a path or a postgresql:// URL."""
    old, new = open_store(source, create=False), open_store(target, create=True)
    with closing(old), closing(new):
        chain = copying.copy(old, new, _TABLES)
    if form == "json":
        click.echo(json.dumps({"records": chain.records, "head": chain.head}))
    else:
        click.echo(f"copied to {new.path}: {counted(chain.records, 'record')}, head {chain.head}")
