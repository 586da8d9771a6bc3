"""`didso demo`."""

from __future__ import annotations

import json

import click

from didso.cli.options import format_option
from didso.demo.scenes import SCRIPTED, play

_STYLES = {"verified": "bold green", "gap": "bold red", "unverified": "bold yellow"}


@click.command("demo")
@click.argument("which", type=click.Choice(["attest", "work"]), required=False)
@format_option
def command(which: str | None, form: str) -> None:
    """See the idea in a few seconds, on a real database and a real shell command.

    `didso demo work` guards a stale plan instead, and leaves its files in a new folder.
    `didso demo attest` tries to cheat the verifier service.
    """
    if which == "attest":
        _attestations(form)
        return
    if which:
        _stale_plan(form)
        return
    scenes, records = play()
    if form == "json":
        shown = [{**scene._asdict(), "verdict": scene.verdict.to_dict()} for scene in scenes]
        click.echo(json.dumps({"note": SCRIPTED, "scenes": shown, "ledger": records}, indent=2))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from didso.core.reasons import meaning

    console = Console(highlight=False, markup=False, emoji=False)
    console.print(SCRIPTED)
    for number, scene in enumerate(scenes, 1):
        verdict = scene.verdict
        ruling = Text(f"{verdict.status} ({verdict.reason})", _STYLES[verdict.status])
        table = Table(box=None, show_header=False)
        table.add_column(style="dim", no_wrap=True)
        table.add_row("the tool said", scene.tool_said)
        table.add_row("the agent said", f'"{scene.agent_said}"')
        table.add_row("the system holds", scene.system_holds)
        table.add_row("verdict", Text.assemble(ruling, f"\n{meaning(verdict.reason)}"))
        console.print(f"\n{number}. {scene.title}", style="bold")
        console.print(table)
    console.print(f"\nThe ledger's hash chain holds {records} verdicts, and is intact.")


def _stale_plan(form: str) -> None:
    from didso.cli.work import decision_lines
    from didso.demo import stale

    folder, ruled = stale.play("didso-demo")
    if form == "json":
        click.echo(json.dumps({"folder": str(folder), **ruled.to_dict()}, indent=2))
        return
    click.echo(f"{stale.STORY}\n")
    for decision in ruled.decisions:
        click.echo("\n".join([*decision_lines(decision), ""]))
    store = f"--store {folder / 'store.db'}"
    click.echo(f"{ruled.message}\n\nOpen {folder / 'report.html'}, edit the files, and try:")
    click.echo(f"  didso work guard {folder / 'plan.json'} {store}")
    click.echo(f"  didso work history {ruled.decisions[0].work_key} {store}")


def _attestations(form: str) -> None:
    from didso.demo import attest

    steps = attest.play()
    if form == "json":
        shown = [step._asdict() for step in steps]
        click.echo(json.dumps({"note": attest.STORY, "steps": shown}, indent=2))
        return
    click.echo(attest.STORY)
    for number, step in enumerate(steps, 1):
        click.echo(f"\n{number}. {step.tried}.\n   {step.outcome}")
