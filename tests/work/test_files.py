"""Plans and evidence as people save them, and their published schemas."""

import enum
import json
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest

from didso.core import limits
from didso.core.errors import InputError
from didso.work.assertions import assertion, valid_key, valid_time
from didso.work.files import json_schema, read_evidence, read_plan
from tests.work.samples import NOON, evidence, plan, seen

SCHEMAS = Path(__file__).parents[2] / "schemas"
READERS = {"plan": read_plan, "evidence": read_evidence}
BAD = [
    ("evidence", evidence(seen(), seen("b c")), r"observations\[1\], 'b c'.*it has ' '"),
    ("evidence", evidence(seen(verdict="Completed")), "did you mean 'completed'"),
    ("evidence", evidence(seen(at="2026-03-02T12:00:00")), "has no time zone"),
    ("evidence", evidence(seen(at="2026-03-02")), "has no time zone"),
    ("evidence", evidence(seen(at="02/03/2026")), "must be a time such as"),
    ("evidence", evidence(seen(at=1772452800)), "observed_at"),
    ("evidence", evidence(seen(confidence=90)), "from 0 to 1"),
    ("evidence", evidence(seen(confidence=True)), "confidence"),
    ("evidence", evidence(seen(confidense=0.1)), "did you mean 'confidence'"),
    ("evidence", evidence(seen(summary=" ")), "summary must be text"),
    ("evidence", evidence(seen(summary="x" * 10_001)), "at most 10,000"),
    ("evidence", evidence({"work_key": "a"}), "missing required field `verdict`"),
    ("evidence", evidence(seen(), 7), r"observations\[1\]: Expected `object`"),
    ("evidence", plan("a"), '"observations"'),
    ("plan", evidence(), '"actions"'),
    ("plan", plan("a", ""), r"actions\[1\]"),
    ("plan", plan({"work_key": "a", "planned_at": "noon"}), "planned_at"),
    ("plan", plan({"work_key": "a", "done_wen": "x"}), "did you mean 'done_when'"),
    ("plan", {**plan("a"), "schema_version": "2.0"}, "found '2.0'"),
    ("plan", {**plan("a"), "action": []}, "no field 'action'"),
    ("plan", {"actions": []}, "schema_version"),
]


@pytest.mark.parametrize(("kind", "document", "words"), BAD, ids=[each[2] for each in BAD])
def test_loader_and_schema_refuse_the_same_faults(kind, document, words):
    with pytest.raises(InputError, match=words):
        READERS[kind](document)
    assert not jsonschema.Draft202012Validator(json_schema(kind)).is_valid(document)


@pytest.mark.parametrize("kind", READERS)
def test_the_published_schemas_are_current_and_take_outcomelocks_files(kind, data):
    schema = json.loads((SCHEMAS / f"{kind}.schema.json").read_text())
    assert schema == json_schema(kind), "write didso.work.files.json_schema() there"
    jsonschema.validate(json.loads((data / "work" / f"{kind}.json").read_text()), schema)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(here, encoding):
    document = evidence(seen(summary="Zoë’s café"))
    text = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    Path("e.json").write_bytes(text.encode(encoding))
    assert read_evidence("e.json") == read_evidence(document)


def test_accents_line_endings_and_subclasses_do_not_make_another_assertion():
    Word = enum.StrEnum("Word", {"KEY": "job.a", "DONE": "completed", "SOURCE": "ci"})
    Time = type("Time", (datetime,), {})
    made = assertion(
        Word.KEY,
        Word.DONE,
        source=Word.SOURCE,
        locator="run:1",
        summary="cafe\u0301\r\nshut",
        observed_at=Time.fromisoformat(NOON),
    )
    assert [made] == read_evidence(evidence(seen(summary="caf\u00e9\nshut")))[0]
    assert (type(made.work_key), type(made.observed_at)) == (str, datetime)
    with pytest.raises(InputError, match=r"observations\[0\].*not valid Unicode"):
        read_evidence(evidence(seen(summary="\ud800")))


@pytest.mark.parametrize(
    "text",
    [
        NOON,
        "2026-03-02 12:00:00+00",
        "2026-03-02t12:00:00z",
        "2026-03-02 12:00:00 UTC",
        "2026-03-02 13:00:00 +0100",
        "2026-03-02T07:00:00.000000099-05:00",
        "20260302T120000Z",
        "Mon, 02 Mar 2026 12:00:00 GMT",
        " 2 Mar 2026 14:00 +0200 ",
    ],
)
def test_one_instant_has_many_spellings(text):
    assert valid_time(text, "it") == datetime(2026, 3, 2, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "given", [datetime(2026, 3, 2), "0001-01-01T00:00+05:00", "2 Mar 2026 2:00 PM GMT", "", None]
)
def test_a_time_is_never_guessed(given):
    with pytest.raises(InputError):
        valid_time(given, "it")


@pytest.mark.parametrize("key", ["", " a", "a\n", "é", "a;b", "{id}", "?a", "a" * 301, 42, None])
def test_a_malformed_key_is_refused(key):
    with pytest.raises(InputError, match="is no work key"):
        valid_key(key)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ('{"actions": [', "not JSON.*line 1"),
        ("[" * 100_000, "nested too deeply"),
        ('{"actions": [{"work_key": "a", "work_key": "b"}]}', "'work_key' twice"),
        (json.dumps(plan(*"abcd")), "at most 3 actions"),
        (" " * 200_001, "larger than 200,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_an_unusable_file_is_named_with_its_fault(here, monkeypatch, text, words):
    monkeypatch.setattr(limits, "WORK_PLAN_ACTIONS", 3)
    monkeypatch.setattr(limits, "WORK_FILE_BYTES", 200_000)
    Path("p.json").write_text(text)
    with pytest.raises(InputError, match=f"p.json.*{words}"):
        read_plan("p.json")
