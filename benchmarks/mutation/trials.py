"""Runs the tests that reach a mutant, in a fork of one pytest that has collected them all."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import resource
import signal
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import hypothesis
import pytest

from benchmarks.mutation.mutants import SWITCHES, Mutant, switched

_TEST_SECONDS = 20
"""A mutant that hangs a test is killed by it."""


def _in_a_fork(work: Callable[[], None]) -> bool:
    """Whether it ended well. No child can fill the machine's memory."""
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


class Trials:
    """A pytest plugin, which takes the place of its loop. Make it before didso is imported."""

    def __init__(self, files: Iterable[Path], judge: Callable[[Trials], None]) -> None:
        self.mutants: list[Mutant] = []
        self._judge = judge
        self._on: dict[int, bool] = defaultdict(bool)
        """Its keys are the mutants that have been reached."""
        self._reach: dict[int, list[Any]] = defaultdict(list)
        self._killers: list[Any] = []
        self._caches: list[Any] = []
        trees = {str(path.resolve()): switched(path, self.mutants) for path in files}
        usual = SourceFileLoader.exec_module

        def load(loader: SourceFileLoader, module: Any) -> None:
            if loader.path not in trees:
                return usual(loader, module)
            names = vars(module)
            names[SWITCHES] = self._on
            exec(compile(trees[loader.path], loader.path, "exec", dont_inherit=True), names)
            self._caches += [each for each in names.values() if hasattr(each, "cache_clear")]

        SourceFileLoader.exec_module = load

    def pytest_sessionstart(self) -> None:
        # Shrinking a failure would take longer than finding it.
        phases = hypothesis.Phase.explicit, hypothesis.Phase.generate
        hypothesis.settings.register_profile(
            "seeded", hypothesis.settings(), phases=phases, suppress_health_check=["too_slow"]
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> None:
        if call.excinfo is not None:
            os._exit(1)

    def _run(self, item: Any) -> None:
        self._running.seek(0)
        self._running.write(b"%8d" % self._items.index(item))
        for each in self._caches:
            each.cache_clear()
        signal.alarm(_TEST_SECONDS)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)

    def _last_run(self) -> Any:
        self._running.seek(0)
        return self._items[int(self._running.read())]

    def _survey(self, notes: Any) -> None:
        reached = []
        for item in self._items:
            self._on.clear()
            began = os.times().elapsed
            self._run(item)
            reached.append([os.times().elapsed - began, list(self._on)])
        notes.write(json.dumps([reached, list(sys.modules)]).encode())

    def pytest_runtestloop(self, session: Any) -> bool:
        if session.testsfailed:
            raise session.Interrupted("the tests could not be collected")
        self._items = [each for each in session.items if "postgres" not in each.fixturenames]
        with tempfile.TemporaryFile(buffering=0) as notes:
            self._running = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            if not _in_a_fork(lambda: self._survey(notes)):
                raise session.Interrupted(f"{self._last_run().nodeid} fails with no mutant")
            notes.seek(0)
            reached, modules = json.load(notes)
        for (_, numbers), item in sorted(zip(reached, self._items, strict=True), key=_seconds):
            for number in numbers:
                self._reach[number].append(item)
        for name in modules:  # Once here, and not in each fork.
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
        gc.freeze()
        self._judge(self)
        return True

    def survives(self, number: int) -> bool:
        """Whether every test that reaches this mutant passes with it."""
        # What killed its neighbours is likeliest to kill it.
        tests = sorted(self._reach[number], key=lambda item: item not in self._killers[-8:])

        def run() -> None:
            self._on[number] = True
            for item in tests:
                self._run(item)

        if not tests or _in_a_fork(run):
            return True
        if (killer := self._last_run()) not in self._killers[-4:]:
            self._killers.append(killer)
        return False


def _seconds(surveyed: Any) -> float:
    return surveyed[0][0]
