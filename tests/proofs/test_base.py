"""Beliefs come in and go out with their support."""

import datetime as dt
import random
import threading

import pytest

import didso
from didso.testing import Clock


@pytest.fixture
def base():
    made = didso.BeliefBase()
    made.add("q2", 4100, tool="sales", confidence=0.9)
    made.add("q3", 4500, tool="sales", confidence=0.8)
    made.derive("rise", "q3 - q2")
    made.derive("growth", "rise / q2 * 100")
    return made


def test_a_derived_belief_is_no_more_confident_than_its_weakest_support(base):
    assert base["growth"].confidence == 0.8
    base.add("q3", 4500, person="Dana")
    assert base["growth"].confidence == 0.9


def test_retracting_takes_out_all_that_depends_on_it(base):
    assert base.retract("q3") == ["q3", "rise", "growth"]
    assert [each.key for each in base] == ["q2"]
    assert not base.proof("growth").valid
    base.add("q3", 4500, person="Dana")
    assert "growth" in base


def test_other_support_keeps_a_belief_in(base):
    base.add("rise", 400, person="Dana")
    assert base.retract("q3") == ["q3"]
    assert base.proof("growth").verify(base).ok
    assert base.retract("rise", source="Dana") == ["rise", "growth"]


def test_revising_makes_a_version_and_takes_out_what_rested_on_the_old_one(base):
    old = base.proof("growth")
    base.add("q3", 4600, tool="sales")
    assert [(b.version, b.value, b.held) for b in base.history("q3")] == [
        (1, 4500, False),
        (2, 4600, True),
    ]
    assert old.verify().ok
    assert old.verify(base).stale == ["q3", "rise", "growth"]
    # The old rise is out, which is not the same as wrong.
    assert base.proof("growth").verify(base).status == "unverified"
    with pytest.raises(didso.Error, match="rise is out"):
        base.derive("twice", "rise * 2")


def test_beliefs_that_only_hold_each_other_up_go_out():
    base = didso.BeliefBase()
    base.add("a", 1, tool="t")
    base.derive("b", "a + 1")
    base.derive("a", "b - 1")
    assert base.proof("b").verify(base).ok
    assert base.retract("a", source="t") == ["a", "b"]


def test_evidence_is_preferred_to_a_models_word():
    base = didso.BeliefBase()
    base.add("a", 1, tool="t", confidence=0.5)
    base.add("a", 1)
    assert base["a"].justification.kind == "tool"


def test_a_justification_that_has_not_expired_takes_over():
    clock = Clock()
    base = didso.BeliefBase(didso.Verifier(clock=clock))
    base.add("a", 1, person="Dana", confidence=0.5)
    base.add("a", 1, tool="t", valid_until=clock.now() + 10)
    assert base.proof("a")["a"].justification.kind == "tool"
    clock.sleep(11)
    assert base.proof("a").verify(base).ok


def test_a_proof_is_a_snapshot_in_dependency_order(base):
    proof = base.proof("growth", "q2")
    assert proof.roots == ("growth", "q2")
    assert [s.key for s in proof.premises] == ["q3", "q2"]
    assert [s.key for s in proof.derived] == ["rise", "growth"]
    base.retract("q2")
    assert proof.valid


def test_a_value_is_copied():
    base, rows = didso.BeliefBase(), [{"price": 3, "on": dt.date(2024, 1, 2)}]
    base.add("rows", rows, tool="t")
    rows[0]["price"] = 4
    assert base.derive("total", "sum(r.price for r in rows)").value == 3


@pytest.mark.parametrize(
    ("act", "says"),
    [
        (lambda b: b.derive("x", "q4 + 1"), "no belief 'q4'"),
        (lambda b: b.derive("x", "{grwth} + 1"), "did you mean 'growth'"),
        (lambda b: b.derive("x", "q2 / 0"), "divides by zero"),
        (lambda b: b.derive("x", "q2 ^ 2"), r"written \*\*"),
        (lambda b: b.derive("x", "q2.__class__"), "private"),
        (lambda b: b.derive("x", "(q2 ** 999) ** 999"), "digits"),
        (lambda b: b.derive("x", "q2 + " * 5000 + "1"), "10,000 characters"),
        (lambda b: b.derive("q2", "q2 + 1"), "itself"),
        (lambda b: b.derive("x", rule="tax", because=["q2"]), "no rule"),
        (lambda b: b.add("x", 1, tool="t", person="p"), "one origin"),
        (lambda b: b.add("x", 1, tool="t", quote="q"), "goes with"),
        (lambda b: b.add("x", 1, table="t", row=0, column="c"), "from 1"),
        (lambda b: b.add("x", float("nan")), "finite"),
        (lambda b: b.add("x", object()), "plain data"),
        (lambda b: b.add("x", 1, confidence=2), "0 to 1"),
        (lambda b: b.add("x", 1, units="m"), "did you mean 'unit'"),
        (lambda b: b.add("x", 1, valid_until="soon"), "valid_until is a date"),
        (lambda b: b.proof("nope"), "no belief"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(base, act, says):
    before = base.proof()
    with pytest.raises(didso.Error, match=says):
        act(base)
    assert base.proof() == before


@pytest.mark.parametrize("seed", range(30))
def test_what_is_in_is_what_a_fresh_search_finds(seed):
    chance, base = random.Random(seed), didso.BeliefBase()
    supports = {key: set() for key in "abcdefg"}
    for _ in range(60):
        key = chance.choice([*supports])
        held = [each.key for each in base if each.key != key]
        if (roll := chance.random()) < 0.25:
            base.add(key, 1, tool="t")
            supports[key].add(())
        elif roll < 0.75 and held:
            on = tuple(chance.sample(held, min(len(held), 2)))
            base.derive(key, " * ".join(on))
            supports[key].add(on)
        elif base.get(key):
            base.retract(key)
            supports[key].clear()
        expected = set()
        for _ in supports:
            expected |= {k for k, s in supports.items() if any(expected >= set(on) for on in s)}
        assert {each.key for each in base} == expected
        assert not expected or base.proof().verify(base).ok


def test_threads_share_a_base(base):
    def work(name):
        for number in range(200):
            base.derive(f"{name}{number}", f"q2 + {number}")

    threads = [threading.Thread(target=work, args=(name,)) for name in "abcd"]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert len(base.proof()) == 804
    assert base.proof().verify(base).ok
