"""The 250 recorded calls, and a sample of the injected faults. The benchmark tries them all."""

from benchmarks.tau_airline.airline import Airline
from benchmarks.tau_airline.replay import inject, read_lines, replay


def test_every_verdict_is_the_right_one(data, db):
    folder = data / "tau-airline"
    airline, calls = Airline(db.url, folder), read_lines(folder / "calls.jsonl")
    found = [(verdict.status, verdict.reason) for verdict in replay(airline, calls)]
    assert found == [(e["status"], e["reason"]) for e in read_lines(folder / "expected.jsonl")]
    trials = list(inject(airline, calls, every=15))
    airline.connection.close()
    assert trials and [trial for trial in trials if not trial.right] == []
