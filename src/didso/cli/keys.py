"""`didso keys`."""

from __future__ import annotations

import json
import secrets
from typing import TYPE_CHECKING

import click

from didso.cli.options import config_option, config_path, format_option
from didso.core.errors import InputError

if TYPE_CHECKING:
    from didso.signing.keyring import Keyring

keys_option = click.option(
    "--keys",
    metavar="FOLDER",
    help="The signing key's folder. Default: the contract file's, then .didso/keys.",
)


def keyring_at(given: str | None, config: str | None) -> Keyring:
    """The same keys that `didso serve` uses."""
    from didso.config import schema
    from didso.config.load import inspect
    from didso.service.settings import Settings
    from didso.signing.keyring import Keyring

    if not given and (path := config_path(config)):
        settings = Settings(inspect(path))
        given = settings.path(settings.table.keys)
    return Keyring(given or schema.Service().keys)


def _show(keyring: Keyring, form: str) -> None:
    keys = keyring.load()
    earlier, revoked = [*keys.public.trusted][1:], sorted(keys.public.revoked)
    if form == "json":
        shown = {"kid": keys.kid, "earlier": earlier, "revoked": revoked}
        click.echo(json.dumps({**shown, "public": str(keyring.public_path)}))
        return
    for state, kids in (("signing", [keys.kid]), ("earlier", earlier), ("revoked", revoked)):
        for kid in kids:
            click.echo(f"{state}  {kid}")
    click.echo(f"The public keys are in {keyring.public_path}")


@click.group("keys")
def command() -> None:
    """The key that signs attestations and checkpoints, and clients' tokens."""


@command.command()
@keys_option
@format_option
@config_option
def new(keys: str | None, form: str, config: str | None) -> None:
    """Make the first signing key."""
    if not (keyring := keyring_at(keys, config)).create():
        raise InputError(f"there is a key in {keyring.folder}; `didso keys rotate` replaces it")
    _show(keyring, form)


@command.command()
@keys_option
@format_option
@config_option
def rotate(keys: str | None, form: str, config: str | None) -> None:
    """Sign with a new key. What the old one signed stays good."""
    (keyring := keyring_at(keys, config)).rotate()
    _show(keyring, form)


# One id in 64 starts with a dash.
@command.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("kid")
@keys_option
@format_option
@config_option
def revoke(kid: str, keys: str | None, form: str, config: str | None) -> None:
    """Refuse all that a key signed. If it is the signing key, a new one takes its place."""
    (keyring := keyring_at(keys, config)).revoke(kid)
    _show(keyring, form)


@command.command("list")
@keys_option
@format_option
@config_option
def list_(keys: str | None, form: str, config: str | None) -> None:
    """Print the keys' ids."""
    _show(keyring_at(keys, config), form)


@command.command()
@click.argument("actor")
@click.argument("contracts", metavar="[CONTRACT]...", nargs=-1)
@format_option
def token(actor: str, contracts: tuple[str, ...], form: str) -> None:
    """Make a client's token, and the lines for didso.toml that hold its hash."""
    from didso.service.callers import hash_token

    made = f"didso_{secrets.token_urlsafe(32)}"
    if form == "json":
        click.echo(json.dumps({"token": made, "token_sha256": hash_token(made)}))
        return
    click.echo(f"Give the client this token. It is not kept:\n\n{made}\n", err=True)
    name, scope = (json.dumps(each, ensure_ascii=False) for each in (actor, contracts))
    click.echo(f'\n[service.actors.{name}]\ntoken_sha256 = "{hash_token(made)}"')
    click.echo(f"contracts = {scope}")
