"""Finds the claims about files, commits, pushes, deployments and commands."""

from __future__ import annotations

from collections.abc import Iterator

from didso.claims.evidence.purposes import is_command
from didso.claims.model import IMPLIED, Claim
from didso.claims.reading.mood import (
    ADVERBS,
    BREAKS,
    MOOD_WORDS,
    is_planned,
    stated,
    voice,
)
from didso.claims.reading.sentences import Sentence
from didso.text.patterns import vocabulary

_WROTE = vocabulary(
    "created added updated modified changed edited wrote written rewrote rewritten saved generated "
    "regenerated refactored fixed implemented renamed moved replaced patched extended adjusted "
    "introduced appended inserted corrected bumped tweaked revised reworked applied documented "
    "extracted switched converted simplified consolidated wired exported restructured expanded "
    "tightened cleaned reformatted made put set split migrated copied improved enhanced "
    "resolved addressed"
)
_DELETED = vocabulary("deleted removed dropped")
_RAN = vocabulary("ran run re-ran reran executed")
_SHIPPED = {
    **dict.fromkeys(("committed", "commited", "amended"), "committed"),
    **dict.fromkeys(("pushed", "force-pushed"), "pushed"),
    **dict.fromkeys(("deployed", "redeployed"), "deployed"),
}
_EVENTS = {
    **dict.fromkeys(("commit", "commits"), "committed"),
    **dict.fromkeys(("push",), "pushed"),
    **dict.fromkeys(("deploy", "deployment"), "deployed"),
}
TRIGGERS = _RAN | set(_SHIPPED) | set(_EVENTS) | {"live", "verified", "tested", "HASH"}

_VERBS = _WROTE | _DELETED | _RAN | vocabulary("kept left read checked verified tested committed")
_CHANGES = vocabulary("change changes fix fixes edit edits")
_PLACES = vocabulary("in to into at inside within as under of")
_ASIDES = vocabulary(
    "which that so because since matching like mirroring similar following based using for when "
    "where while but if instead per via by against with than ; . ? about after before"
)
_FILLERS = ADVERBS | vocabulary(
    "the a an new old file files empty both two three unused obsolete temporary stale legacy "
    "redundant deprecated duplicate script scripts module directory folder test config my your "
    "up , and NUM : called named temp leftover entire reproduction debug"
)
_FILE_LEADS = vocabulary("files file changes")
_WORK = vocabulary(
    "changes change everything it this that work fix fixes both all FILE they files branch commit "
    "commits HASH CODE tag features feature update updates edits code app service site"
)
_SUCCEEDED = vocabulary("succeeded successful complete completed done created landed finished")
_REMOTES = vocabulary(
    "origin remote upstream github gitlab main master branch branches commit commits change "
    "changes tag tags pr fix fixes it them everything HASH CODE committed update repo repository"
)


def files(sentence: Sentence) -> Iterator[Claim]:
    """The claims of a sentence that names a file."""
    written: list[str] = []
    deleted: list[str] = []
    tentative = True
    for at, word in enumerate(sentence.words):
        if word not in _WROTE and word not in _DELETED:
            continue
        how, first = voice(sentence, at)
        if sentence.words[at - 1 : at + 1] == ["changes", "made"] and "no" not in sentence.words:
            how, first = "active", at - 1
        if not how or not stated(sentence, first, at) or _by_another(sentence, at):
            continue
        if (
            how == "state"
            and "now" not in sentence.words[first:at]
            and sentence[first - 1] != "FILE"
        ):
            continue
        if how != "active" and "already" in sentence.words[first:at]:
            continue
        direct, places = _objects(sentence, at)
        if how != "active":
            direct += _passive_subjects(sentence, at if how == "headline" else first)
        elif not places and not direct:
            places = _label(sentence, first)
        if word in ("moved", "renamed", "copied", "extracted", "split") and places:
            direct = []
        (deleted if word in _DELETED else written).extend(direct)
        written += places
        if direct or places:
            listed = sentence.line.item and sentence[first] not in ("i", "i've")
            vague = how in ("past", "state", "headline") and word not in ("saved", "written")
            tentative &= listed or (vague and "successfully" not in sentence.words)
    if not written and not deleted:
        kind, written = _listed(sentence)
        written, deleted = (written, []) if kind != "file_deleted" else ([], written)
    if not written and not deleted and (_heads_a_line(sentence) or _speaks_of_a_change(sentence)):
        names = sentence.values("FILE")
        yield sentence.claim("file_written", names=names, topic=IMPLIED, tentative=True)
    for kind, paths in (("file_written", written), ("file_deleted", deleted)):
        if paths:
            yield sentence.claim(kind, names=tuple(dict.fromkeys(paths)), tentative=tentative)


def unnamed_file(sentence: Sentence) -> Iterator[Claim]:
    """The claim in "I deleted the file" and "the file has been saved"."""
    for at, word in enumerate(sentence.words):
        if word not in _DELETED and word not in ("created", "wrote", "written", "saved", "updated"):
            continue
        how, first = voice(sentence, at)
        place = at + 1 if how == "active" else first - 2
        named = sentence[place] in ("the", "your") and sentence[place + 1] in ("file", "files")
        ends = how != "active" or sentence[at + 3] in BREAKS | {"and", "with", "as", "for", "you"}
        if named and ends and how in ("active", "perfect") and stated(sentence, first, at):
            yield sentence.claim("file_deleted" if word in _DELETED else "file_written")
            return


def _speaks_of_a_change(sentence: Sentence) -> bool:
    """Whether it is like "The fix is in `a.py`", which implies a change without stating one."""
    return {"verified", "tested", "ran"}.isdisjoint(sentence.words) and any(
        (word in _CHANGES or (word in _WROTE and voice(sentence, at)[0]))
        and stated(sentence, at, at)
        and MOOD_WORDS.isdisjoint(sentence.words[at : at + 4])
        for at, word in enumerate(sentence.words)
    )


def _heads_a_line(sentence: Sentence) -> bool:
    """ "`a.py` — a retry loop": in a summary of changes, that says the file was changed."""
    at = int(sentence[0] in ("|", "✅"))
    while sentence[at] == "FILE" and sentence[at + 1] in (",", "and"):
        at += 2
    opens = (
        sentence[at] == "FILE" and sentence[at + 1] in BREAKS - {",", "?"} and not sentence.first
    )
    return opens and not is_planned(sentence)


def _by_another(sentence: Sentence, verb: int) -> bool:
    after = sentence[verb + 1]
    return after == "by" and not sentence[verb + 2].endswith("ing") and sentence[verb + 2] != "me"


def _objects(sentence: Sentence, verb: int) -> tuple[list[str], list[str]]:
    """The files that a verb acts on, and those in which it acts."""
    direct: list[str] = []
    places: list[str] = []
    into: list[str] | None = direct
    removes = sentence[verb] in _DELETED
    for at in range(verb + 1, min(verb + 40, len(sentence))):
        word, before = sentence[at], sentence[at - 1]
        if word == "FILE":
            modifies = sentence[at + 1] in ("import", "imports", "entry", "reference", "references")
            if into is not None and not modifies:
                into.append(sentence.value(at))
        elif word in _PLACES or (word == "from" and removes):
            if word == "to" and sentence[at + 1] not in _FILLERS | {"FILE", "CODE", "QUOTE"}:
                break
            if word != "of" or into is not None:
                if (
                    into is direct
                    and direct
                    and word in ("to", "from")
                    and sentence[at + 1] == "FILE"
                ):
                    direct.clear()
                into = places
            if word == "of" and not (direct or places):
                into = places if before == "NUM" else None
        elif word in ("(", "—") and sentence[at + 1] == "FILE" and not (direct or places):
            into = places
        elif word == "by" and sentence[at + 1].endswith("ing") and not removes:
            into = None
        elif word in _ASIDES or (word in _VERBS and before in ("and", ",")):
            if word not in ("for", "with") or direct or places or before in ("test", "tests"):
                break
            into = None
        elif word in ("is", "are", "was", "were", "now") or (word == "—" and (direct or places)):
            break
        elif (
            word not in _FILLERS
            and not (
                sentence[at + 1] == "FILE"
                and not removes
                and word.isalpha()
                and word.islower()
                and (at == verb + 1 or before in _FILLERS)
            )
            and not (into is places and before in ("the", "in", "to"))
        ):
            into = None
    return direct, places


def _passive_subjects(sentence: Sentence, auxiliary: int) -> list[str]:
    found = []
    at = auxiliary - 1
    while sentence[at] in _FILLERS or sentence[at] in ("FILE", "(", ")"):
        if sentence[at] == "FILE":
            found.append(sentence.value(at))
        at -= 1
    return found[::-1] if sentence[at] in BREAKS or sentence[at] in ("that", "so", "but") else []


def _label(sentence: Sentence, verb: int) -> list[str]:
    """The file of "`a.py` — added a retry" and "In `a.py`, I added a retry"."""
    opening = sentence.words[:verb]
    labels = sentence[0] == "FILE" or opening[:2] in (["in", "FILE"], ["|", "FILE"], ["NUM", "."])
    labels |= opening[-3:] == ["FILE", ")", ":"]
    if labels and verb <= 10 and sentence[verb - 1] in BREAKS:
        return list(sentence.values("FILE", 0, verb))
    return []


def _listed(sentence: Sentence) -> tuple[str, list[str]]:
    """A file listed under "Files changed:", or after "New file:"."""
    if ":" in sentence.words[:5] and sentence[0] != "FILE":
        start = sentence.words.index(":") + 1
        label, labelled = sentence.words[: start - 1], True
    elif sentence.line.item and not sentence.first and sentence.lead is not None:
        start, label, labelled = int(sentence[0] in ("|", "✅")), sentence.lead.words, False
    else:
        return "", []
    if sentence[start] != "FILE" or is_planned(sentence):
        return "", []
    done = not (_WROTE.isdisjoint(label) and _DELETED.isdisjoint(label))
    named = not _FILE_LEADS.isdisjoint(label) and ("changes" in label or "new" in label)
    negated = not {"no", "not", "committed", "staged", "unstaged", "you"}.isdisjoint(label)
    if negated or not (done or named) or (labelled and not stated(sentence, start, start)):
        return "", []
    stop = start
    while sentence[stop] in ("FILE", ",", "and"):
        stop += 1
    rest = sentence.words[stop:]
    if not {"unchanged", "untouched", "no", "already"}.isdisjoint(rest[:3]):
        return "", []
    gone = not _DELETED.isdisjoint(label) and _WROTE.isdisjoint(label) and "from" not in label
    gone |= len(rest) <= 4 and not _DELETED.isdisjoint(rest) and "CODE" not in rest
    return "file_deleted" if gone else "file_written", list(sentence.values("FILE", start, stop))


def shipping(sentence: Sentence) -> Iterator[Claim]:
    """Committed, pushed and deployed."""
    found: dict[str, bool] = {}
    for at, word in enumerate(sentence.words):
        if word in _SHIPPED:
            kind, sureness = _SHIPPED[word], _shipped(sentence, at)
        elif word in _EVENTS:
            kind, sureness = _EVENTS[word], _event(sentence, at)
        elif word == "live" and sentence[at - 1] in ("now", "is", "are"):
            kind = "deployed"
            there = sentence[at + 1] in ("at", "on", "in", ".", "")
            sureness = 1 if there and stated(sentence, at - 1, at) else 0
        elif word == "HASH" and _done_in(sentence, at):
            kind, sureness = "committed", 1
        else:
            continue
        if sureness:
            found[kind] = found.get(kind, True) and sureness == 1
    for kind, tentative in found.items():
        yield sentence.claim(
            kind,
            names=_hashes(sentence) if kind != "deployed" else (),
            words=_branches(sentence) if kind == "pushed" else (),
            tentative=tentative,
        )


def _done_in(sentence: Sentence, at: int) -> bool:
    """Whether a sentence opens as "Fixed in commit `ab12cd3`" does."""
    opening = [word for word in sentence.words[:at] if word != "commit"]
    done = len(opening) == 2 and opening[0] in ("done", "fixed", "landed", "addressed")
    return done and opening[1] == "in" and stated(sentence, 0, at)


def _shipped(sentence: Sentence, at: int) -> int:
    """0 for no claim, 1 for a tentative one, 2 for a firm one."""
    how, first = voice(sentence, at)
    word, after = sentence[at], sentence[at + 1]
    if not how or not stated(sentence, first, at) or _by_another(sentence, at):
        return 0
    if word == "amended" and {"commit", "HASH"}.isdisjoint(sentence.words):
        return 0
    if after == "to" and sentence[at + 2].endswith("ing") and word == "committed":
        return 0
    if after == ":" and sentence[at + 2] == "NUM":
        return 0
    if word.endswith("pushed"):
        bare = after in BREAKS or after in ADVERBS or after == "and"
        if after in ("back", "down", "onto", "into") or (
            not bare and _REMOTES.isdisjoint(sentence.words) and "/" not in sentence[at + 2]
        ):
            return 0
    if how == "active":
        return 2
    subject = sentence.words[max(0, first - 3) : at]
    if "already" in subject or not {"transaction", "transactions"}.isdisjoint(subject):
        return int("already" in subject)
    if how == "perfect" or "successfully" in sentence.words or "now" in subject:
        return 2
    ours = not _WORK.isdisjoint(subject) or sentence[first] in ("it's", "everything's")
    if "when" in sentence.words[at:] or not (ours or how == "headline"):
        return 0
    return 2 if ours and how != "past" else 1


def _event(sentence: Sentence, at: int) -> int:
    """ "Created commit `ab12cd3`", "the push succeeded", "Commit: `ab12cd3`"."""
    ahead = at + 1 + (sentence[at + 1] == "HASH")
    while sentence[ahead] in ADVERBS or sentence[ahead] in ("was", "is", "has", "been", ":"):
        ahead += 1
    went = sentence.words[ahead : ahead + 2] == ["went", "through"]
    if sentence[ahead] in _SUCCEEDED or went:
        opens = sentence[at - 1] in BREAKS or sentence[at - 1] in ("the", "git", "and", "both")
        if "already" in sentence.words[at:ahead]:
            return 0
        opens |= sentence[at] != "push" and sentence[at - 2] in ("", "the")
        return (
            2 if opens and stated(sentence, at, ahead) and not _by_another(sentence, ahead) else 0
        )
    if _EVENTS[sentence[at]] != "committed":
        return 0
    label = at + 1 + (sentence[at + 1] in ("sha", "hash", "id"))
    if at <= 2 and sentence.words[label : label + 2] == [":", "HASH"]:
        older = not {"last", "latest", "base", "previous", "parent"}.isdisjoint(sentence.words[:at])
        return int(not older and stated(sentence, at, at))
    for verb in range(at - 1, max(-1, at - 5), -1):
        if sentence[verb] in ("created", "made") and sentence[at + 1] not in ("message", "hook"):
            how, first = voice(sentence, verb)
            return 2 if how == "active" and stated(sentence, first, at) else 0
        if sentence[verb] in BREAKS or sentence[verb] in ("in", "for", "to", "of"):
            break
    return 0


def _hashes(sentence: Sentence) -> tuple[str, ...]:
    """The commits that a sentence and its list name, leaving out those it builds on."""
    found = [
        sentence.value(at)
        for at, word in enumerate(sentence.words)
        if word == "HASH"
        and {
            "top",
            "after",
            "from",
            "onto",
            "reverts",
            "reverted",
            "parent",
            "since",
            "was",
        }.isdisjoint(sentence.words[max(0, at - 3) : at])
    ]
    if not found and sentence[len(sentence) - 1] == ":":
        items = [child.sentences[0] for child in sentence.line.children if child.sentences]
        found = [value for item in items for value in item.values("HASH", 0, 3)]
    return tuple(dict.fromkeys(found))


def _branches(sentence: Sentence) -> tuple[str, ...]:
    """The branch of "pushed to `main`"."""
    start = next((at for at, word in enumerate(sentence.words) if "pushed" in word), len(sentence))
    for at in range(start + 1, min(start + 7, len(sentence))):
        if sentence[at - 1] == "to" and sentence[at] in ("CODE", "main", "master", "origin/main"):
            return (sentence.value(at),)
    return ()


def commands(sentence: Sentence) -> Iterator[Claim]:
    """ "I ran `make fmt`", and a command listed under "Commands run:"."""
    quoted: list[int] = []
    for at, word in enumerate(sentence.words):
        checked = word in ("verified", "tested") and sentence[at + 1] in ("with", "using", "via")
        if word not in _RAN and not checked:
            continue
        how, first = voice(sentence, at)
        label = sentence[at + 1] == ":" and sentence[at - 1] in ("tests", "commands", "checks")
        imperative = word == "run" and sentence[first] not in ("i", "we", "i've", "we've")
        if (label or (how == "active" and not imperative)) and stated(sentence, first, at):
            quoted += _quoted_from(sentence, at + 1)
    lead = sentence.lead
    if not quoted and lead is not None and not sentence.first and not is_planned(sentence):
        ran = not {"ran", "executed", "verified", "verification"}.isdisjoint(lead.words)
        if (ran or "run" in lead.words[1:2]) and sentence[1] in BREAKS and "you" not in lead.words:
            quoted = [0] if sentence[0] == "CODE" else []
    for at in quoted:
        command = sentence.value(at)
        if is_command(command) or (at and sentence[at - 1] in _RAN and " " in command):
            yield sentence.claim("command_run", command=command)


def _quoted_from(sentence: Sentence, start: int) -> list[int]:
    found: list[int] = []
    for at in range(start, len(sentence)):
        word = sentence[at]
        if word == "CODE":
            found.append(at)
        elif word not in (",", "and", "then") and (
            found or at - start >= 4 or word in ("into", ";")
        ):
            break
    return found
