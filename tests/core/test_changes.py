"""No change is hidden, and none is made up."""

import itertools
from collections import Counter

import pytest

from didso.core.changes import by_key, canonical, diff, diff_watched, key_label, pair_rows, under
from didso.core.reads import Observation
from didso.core.values import plain

ABSENT = object()


def seen(data, key=()):
    return Observation("absent") if data is ABSENT else Observation("present", plain(data), key=key)


def found(changes):
    return [f"{c.field} {c.kind} {c.row}".strip() for c in changes]


def differences(old, new, skip="", key=()):
    patterns = tuple(tuple(path.split(".")) for path in skip.split())
    return found(diff("t", seen(old, key), seen(new, key), patterns))


@pytest.mark.parametrize(
    ("old", "new", "skip", "expected"),
    [
        (ABSENT, "a", "", ["t added"]),
        ("a", ABSENT, "", ["t removed"]),
        (ABSENT, None, "t.a", ["t added"]),
        (ABSENT, "a", "t", []),
        (ABSENT, "a", "t.*", []),
        ("a", "b", "", ["t changed"]),
        ("a", "b", "other", ["t changed"]),
        ([1, 2], [1, 3], "", ["t changed"]),
        ([], [1], "", ["t changed"]),
        ([1], [], "", ["t changed"]),
        ({"a": 1}, [1], "t.a", ["t changed"]),
        (["a"], {"a": 1}, "t.a", ["t changed"]),
        (["a"], "a", "t.a", ["t changed"]),
        ("a", ["a"], "t.a", ["t changed"]),
        ({"a": 1}, {"a": 1, "b": None}, "", ["t.b changed"]),
        ({"a": 1, "b": {"c": 1}}, {"a": 1}, "", ["t.b changed"]),
        ({"a": 1, "b": 1}, {"a": 2, "b": 2}, "t.a", ["t.b changed"]),
        ({"a": {"b": 1}}, {"a": 1}, "t.a.b", ["t.a changed"]),
        ({"a": {"b": 1}}, {"a": {"b": 2}}, "", ["t.a.b changed"]),
        ({"a": [{"n": 1}]}, {"a": [{"n": 2}]}, "", ["t.a changed"]),
        ({"a": [{"n": 1}]}, {"a": [{"n": 1}, {"n": 1}]}, "t.a.n", ["t.a changed"]),
        ({"a": [1, {"n": 1}]}, {"a": [1, {"n": 2}]}, "t.a.n", []),
        ({"a": [1, {"n": 1}]}, {"a": [2, {"n": 2}]}, "t.a.n", ["t.a changed"]),
    ],
)
def test_documents_differ_by_path(old, new, skip, expected):
    assert differences(old, new, skip) == expected


def tables():
    """Every table of up to two ids and two values, as a dict."""
    for values in itertools.product((None, 0, 1), repeat=2):
        yield {id: value for id, value in enumerate(values) if value is not None}


def by_id(old, new):
    kinds = {id: "added" if id not in old else "changed" for id in new if old.get(id) != new[id]}
    return kinds | dict.fromkeys(old.keys() - new.keys(), "removed")


@pytest.mark.parametrize("key", [("id",), ("shop", "id")])
def test_rows_with_a_key_differ_as_dicts_do(key):
    shop = "shop=7 " if "shop" in key else ""
    for old, new in itertools.product(tables(), repeat=2):
        rows = [[{"shop": 7, "id": id, "n": n} for id, n in each.items()] for each in (old, new)]
        assert sorted(differences(*rows, key=key)) == sorted(
            f"t{'.n' * (kind == 'changed')} {kind} {shop}id={id}"
            for id, kind in by_id(old, new).items()
        )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([{"n": 1}], [{"n": 2}], ["t.n changed row 1"]),
        ([{"id": 1}], [1], ["t changed"]),
        ([{"id": 1}], 1, ["t changed"]),
        ([{"id": 1}], [{"id": 1}, {"id": 1}], ["t added row 2"]),
        ([{"id": 1}, {"id": 1}], [{"id": 1}], ["t removed a row"]),
    ],
)
def test_a_key_that_tells_nothing_apart_hides_nothing(old, new, expected):
    assert differences(old, new, key=("id",)) == expected


def test_rows_are_keyed_only_when_each_has_a_key_of_its_own():
    assert by_key([{"id": 1}], ()) is None
    assert key_label(("a", "b"), (1, "x")) == "a=1 b='x'"
    old, new = seen([{"id": 1}], ("id",)), seen([{"id": 2}], ("id",))
    assert [pair.label for pair in pair_rows(old, seen(ABSENT))] == ["id=1"]
    assert [pair.label for pair in pair_rows(seen(ABSENT), new)] == ["id=2"]


@pytest.mark.parametrize("most", [0, 2_500])
def test_with_no_key_each_row_is_in_one_pair_and_equal_ones_are_together(most, monkeypatch):
    monkeypatch.setattr("didso.core.changes._LIKENESS_PAIRS", most)
    lists = [each for size in range(3) for each in itertools.product(range(3), repeat=size)]
    for old, new in itertools.product(lists, repeat=2):
        pairs = pair_rows(*(seen([{"n": n} for n in each]) for each in (old, new)))
        assert sorted(pair.old.n for pair in pairs if pair.old) == sorted(old)
        assert tuple(pair.new.n for pair in pairs if pair.new) == new
        assert len(pairs) == max(len(old), len(new))
        assert sum(a == b for a, b, _ in pairs) == (Counter(old) & Counter(new)).total()


def test_with_no_key_the_most_alike_are_paired():
    old, new = [{"a": 1, "b": 1}, {"a": 2, "b": 2}], [{"a": 2, "b": 3}, {"a": 1, "b": 4}]
    assert differences(old, new) == ["t.b changed row 1", "t.b changed row 2"]


def test_a_row_that_is_most_like_two_is_paired_with_one():
    old, new = [{"a": 1, "b": 1}, {"a": 9, "b": 9}], [{"a": 1, "b": 2}, {"a": 1, "b": 3}]
    assert [pair.old for pair in pair_rows(seen(old), seen(new))] == old


def test_one_text_for_equal_data_and_no_other():
    def text(value):
        return canonical(value, (("at",),))

    assert text([{"a": 1, "b": 2, "at": 1}]) == text([{"b": 2, "a": 1, "at": 2}])
    assert len({text(each) for each in ({"a": 1}, {"a": 2}, {"b": 1}, [1], 1, "1")}) == 6


@pytest.mark.parametrize("own", [(), (0,)])
def test_a_watched_table_shows_every_change_outside_the_rows_read(own):
    read = [seen([{"id": id} for id in own], ("id",))] * 2
    for old, new in itertools.product(tables(), repeat=2):
        prints = (
            Observation("present", {(id,): n for id, n in each.items()}, key=("id",))
            for each in (old, new)
        )
        assert sorted(found(diff_watched("t", *prints, read))) == sorted(
            f"t {kind} id={id}" for id, kind in by_id(old, new).items() if id not in own
        )


@pytest.mark.parametrize(
    ("old", "new", "own", "others"),
    [
        ("ab", "abc", ("", ""), 1),
        ("abc", "ab", ("", ""), 1),
        ("ab", "abb", ("", ""), 1),
        ("ab", "ac", ("", ""), 1),
        ("ab", "cd", ("", ""), 2),
        ("ab", "ac", ("b", "c"), 0),
        ("ab", "abc", ("", "c"), 0),
        ("ab", "acd", ("b", "c"), 1),
        ("ab", "abc", ("b", "b"), 1),
        ("abc", "a", ("b", ""), 1),
    ],
)
def test_a_watched_table_with_no_key_counts_the_rows_that_were_not_read(old, new, own, others):
    prints = (Observation("present", dict(Counter(each))) for each in (old, new))
    read = [seen([{"n": n} for n in each] or ABSENT) for each in own]
    assert len(diff_watched("t", *prints, read)) == others


def test_a_path_covers_all_that_is_under_it():
    assert under(under((("a",), ("b", "c")), "a"), "deeper") == ((),)
