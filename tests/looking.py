"""Shorthand for tests that want to know what a read sees, or how a call is ruled."""

import didso


def ruled(verdict):
    return f"{verdict.status} {verdict.reason}"


def look(read, source=None, /, **args):
    """What a condition is shown of a read; the verdict itself if the read never got that far."""
    shown = []
    contract = didso.Contract(
        reads={"it": read}, effect=lambda after: shown.append(after["it"]) is None
    )
    sources = {read.source: source} if read.source else {}
    with didso.Verifier(sources, clock=args.pop("clock", None)) as verifier:
        verdict = verifier.call("look", args, lambda **_: None, contract).verdict
    return shown[0] if shown else verdict


def why_unreadable(read, source=None, /, **args):
    verdict = look(read, source, **args)
    assert isinstance(verdict, didso.Verdict), f"it was read, as {verdict!r}"
    assert ruled(verdict) == "unverified source_unreadable"
    return verdict.explain()
