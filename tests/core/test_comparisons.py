"""`same` allows for what it is told to, and for nothing else."""

import itertools

import pytest

import didso


@pytest.mark.parametrize(
    ("sent", "stored", "how", "equal"),
    [
        ([1, 2], [1, 2], "", True),
        ([1, 2], [1, 3], "", False),
        ([1, 2], [2, 1], "", False),
        ([1], [1, 2], "", False),
        ([1, 2], [1], "", False),
        (["a"], "a", "", False),
        ("a", ["a"], "", False),
        ({"a": 1}, {"a": 1, "b": 2}, "", True),
        ({"a": 1, "b": 3}, {"a": 1, "b": 2}, "", False),
        ({"a": 1, "b": 2}, {"a": 1}, "", False),
        ({}, {"a": 1}, "", False),
        ({"a": 1}, "a", "", False),
        ("a", {"a": 1}, "", False),
        ([{"a": 1}, {"a": 1, "b": 2}], [{"a": 1, "b": 2}, {"a": 1, "b": 3}], "unordered", True),
        ([1, 2], [2, 1], "unordered", True),
        (1, 1, "caseless", True),
        (None, None, "round:2", True),
        (None, None, "instant", True),
        (1.004, 1.006, "round:2", False),
        (0, "1970-01-01T00:00", "instant", True),
        (1, "1970-01-01T00:00", "instant", False),
        ("2026-05-20T10:00", "2026-05-20T10:00Z", "instant:Europe/Paris", False),
        ("2026-05-20T10:00+02:00", "2026-05-20T10:00Z", "instant", False),
    ],
)
def test_what_counts_as_the_same(sent, stored, how, equal):
    assert didso.same(sent, stored, how) is equal


def test_unordered_lists_hold_the_same_items_as_often():
    lists = [list(each) for size in range(4) for each in itertools.product("ab", repeat=size)]
    for sent, stored in itertools.product(lists, repeat=2):
        assert didso.same(sent, stored, "unordered") == (sorted(sent) == sorted(stored))


@pytest.mark.parametrize(
    ("how", "message"),
    [("caseles", "did you mean 'caseless'"), ("at", "not valid"), ("round:x", "not valid")],
)
def test_a_comparison_that_does_not_exist_is_refused(how, message):
    with pytest.raises(didso.ContractError, match=message):
        didso.same(1, 1, how)
