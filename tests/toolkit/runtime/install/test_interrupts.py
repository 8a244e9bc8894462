"""A `KeyboardInterrupt` at any point leaves a transform wholly in force or wholly out.

A point is one execution of one bytecode in rewriter. `--whole` takes every point in the files that
commit, and one on each other line. By default each line of those files is interrupted in one of the
rows, at a seeded choice among its points, and so is a sample of the other lines.
"""

import importlib.machinery
import os
import random
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pytest

import every_kind
import rewriter
from every_kind import IN_FORCE, STOCK, behaviour, outcomes_in_another_thread, traces
from rewriter import assign, replace, restore, rewrite, run_phase, schedule, status, wrap
from rewriter.testing import undo_rewrites

# Python drops an interrupt that lands in a finalizer, and the call then simply runs to its end.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

PACKAGE = os.path.dirname(rewriter.__file__)
# The files that commit, by the kind of change that needs them.
FOR_ALL = {
    "api.py", "transaction.py", "registry.py", "function_state.py", "slots.py", "provisional.py",
    "installer.py", "undo.py",
}  # fmt: skip
FOR_INSTANCES = {"api.py", "variants.py", "instance_method.py", "live_function.py", "holder.py"}
FOR_SCHEDULING = {"scheduler.py", "task.py", "import_hook.py", "file_hook.py", "loader_method.py"}
FOR_PHASES = {"run_phase", "_install_in_loaded"}  # Functions, since the rest is as for scheduling.
OTHER_LINES_SAMPLED = 10


class Point(NamedTuple):
    code: object
    offset: int
    visit: int  # 1 for the first time that this bytecode runs.


@contextmanager
def tracing(is_traced, on_bytecode):
    def on_event(frame, event, _):
        if event == "opcode":
            on_bytecode(frame)
        return on_event

    def on_call(frame, event, _):
        if not is_traced(frame.f_code):
            return None
        frame.f_trace = on_event
        frame.f_trace_opcodes = True
        return on_event

    sys._getframe().f_trace_opcodes = True  # Python 3.12 needs this on some frame beforehand.
    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(previous)


def points_by_line(action):
    visits = Counter()
    points = defaultdict(list)

    def note(frame):
        place = frame.f_code, frame.f_lasti
        visits[place] += 1
        points[frame.f_code.co_filename, frame.f_lineno].append(Point(*place, visits[place]))

    with tracing(lambda code: code.co_filename.startswith(PACKAGE), note):
        action()
    return points


def chosen_points(action, files, is_whole):
    generator = random.Random(0)
    committing, others = [], []
    for (path, _), points in points_by_line(action).items():
        names = {os.path.basename(path), points[0].code.co_qualname.partition(".")[0]}
        if is_whole and names & (FOR_ALL | files):
            committing += points
        elif names & files:
            committing.append(generator.choice(points))
        else:
            others.append(generator.choice(points))
    return committing + (others if is_whole else generator.sample(others, OTHER_LINES_SAMPLED))


def interrupt(action, point):
    """Run an action with an interrupt at a point, and return whether that came out of it."""
    visits = 0

    def count(frame):
        nonlocal visits
        if frame.f_lasti == point.offset:
            visits += 1
            if visits == point.visit:
                raise KeyboardInterrupt

    # A trace function can raise half way into an `except`, and Python then never clears the
    # exception that was being handled. A generator keeps that from later tests.
    def run():
        try:
            with tracing(lambda code: code is point.code, count):
                action()
        except KeyboardInterrupt:
            yield True

    return next(run(), False)


class Rewriting:
    """A way to put something in force. Its subclasses are the others."""

    files = FOR_ALL
    outcomes_when_out = ()

    def __init__(self, lib):
        self.lib = lib
        self.transform = every_kind.transform()
        self.part_count = len(self.transform.parts)

    def prepare(self):
        pass

    def install(self):
        return rewrite(self.transform)

    def is_in_force(self):
        found = behaviour(self.lib)
        assert found in (STOCK, IN_FORCE)
        return found == IN_FORCE

    def restore(self):
        restore("lib:LIMIT")


class Scheduling(Rewriting):
    files = FOR_SCHEDULING

    def install(self):
        return schedule(self.transform)


class RunningAPhase(Rewriting):
    files = FOR_PHASES
    outcomes_when_out = ("pending",) * 9

    def prepare(self):
        schedule(every_kind.transform(phase="late"))

    def install(self):
        return run_phase("late")


class RewritingAnInstance(Rewriting):
    files = FOR_INSTANCES

    def __init__(self, lib):
        self.model = lib.Model()
        self.part_count = 1

    def install(self):
        edits = replace("x + 5", "x + n", bind={"n": 50}), wrap(every_kind.negated)
        return rewrite(self.model.forward, *edits, only_instance=True)

    def is_in_force(self):
        assert (self.model.forward(1), len(vars(self.model))) in [(6, 0), (-51, 1)]
        return self.model.forward(1) == -51

    def restore(self):
        restore(self.model.forward, only_instance=True)


def import_hooks():
    loader = dict(vars(importlib.machinery.SourceFileLoader))
    return list(sys.meta_path), list(sys.path_hooks), loader


@contextmanager
def all_or_nothing(way, lib):
    """Check what the block leaves, and that `restore` then gives stock."""
    before = traces(lib), import_hooks()
    with undo_rewrites():
        way.prepare()
        yield
        outcomes = outcomes_in_another_thread()
        if way.is_in_force():
            assert outcomes == ["applied"] * way.part_count
        else:
            assert tuple(outcomes) == way.outcomes_when_out
        way.restore()
        assert not way.is_in_force()
        assert traces(lib) == before[0]
    assert (status(), import_hooks()) == ([], before[1])


@pytest.fixture
def lib(toy):
    lib = toy.load(every_kind.LIBRARY)
    traces(lib)  # Reading annotations may store them.
    return lib


@pytest.mark.parametrize(
    ("kind", "undoes"),
    [
        pytest.param(Rewriting, False, id="rewrite"),
        pytest.param(Rewriting, True, id="undo"),
        pytest.param(RewritingAnInstance, False, id="rewrite an instance"),
        pytest.param(RewritingAnInstance, True, id="undo on an instance"),
        pytest.param(Scheduling, False, id="schedule"),
        pytest.param(Scheduling, True, id="cancel"),
        pytest.param(RunningAPhase, False, id="run a phase"),
    ],
)
def test_an_interrupt_at_every_point(lib, request, kind, undoes):
    way = kind(lib)

    def action():
        if not undoes:
            return way.install
        report = way.install()
        assert way.is_in_force()  # This also fills the cache around a function.
        return report.undo

    for _ in range(2):  # The first round imports modules and fills caches, which no later one does.
        with all_or_nothing(way, lib):
            points = chosen_points(action(), way.files, request.config.getoption("--whole"))
    states = set()
    for point in points:
        with all_or_nothing(way, lib):
            if interrupt(action(), point):
                states.add(way.is_in_force())
    assert states == {False, True}


def test_a_failing_table_and_an_interrupt_in_the_repair(toy):
    source = """
        class Table(dict):
            refuses = False
            def __setitem__(self, key, value):
                if self.refuses:
                    raise RuntimeError("frozen")
                super().__setitem__(key, value)
        LIMIT, TABLE = 1, Table(key=1)
        def f():
            return 1
    """
    lib = toy.load(source)
    edits = {"f": replace("1", "2"), "LIMIT": assign(2), "TABLE['key']": assign(2)}
    parts = [rewriter.Part(target=f"lib:{name}", edits=edit) for name, edit in edits.items()]
    report = rewrite(rewriter.Transform("t", parts=parts))
    lib.TABLE.refuses = True

    def undo_in_vain():
        with suppress(rewriter.DriftError):
            report.undo()

    for (path, _), points in points_by_line(undo_in_vain).items():
        if os.path.basename(path) in ("transaction.py", "function_state.py", "slots.py"):
            for point in points[-3:]:  # The repair comes last.
                interrupt(undo_in_vain, point)
                assert (lib.f(), lib.LIMIT, lib.TABLE["key"]) == (2, 2, 2)
                assert outcomes_in_another_thread() == ["applied"] * 3
    lib.TABLE.refuses = False


@pytest.mark.parametrize("presses", [1, 2, 5])
def test_ctrl_c_is_pressed_again_while_writes_are_taken_back(toy, presses):
    source = """
        class Table(dict):
            presses = 0
            def __setitem__(self, key, value):
                if self.presses and (key == "last" or value == 1):
                    self.presses -= 1
                    raise KeyboardInterrupt
                super().__setitem__(key, value)
        TABLE = Table(first=1, last=1)
    """
    lib = toy.load(source)
    lib.TABLE.presses = presses
    parts = [rewriter.Part(target=f"lib:TABLE[{key!r}]", edits=assign(2)) for key in lib.TABLE]
    with pytest.raises(KeyboardInterrupt):
        rewrite(rewriter.Transform("t", parts=parts))
    assert (lib.TABLE, lib.TABLE.presses, status()) == ({"first": 1, "last": 1}, 0, [])


@pytest.mark.parametrize("kind", [Rewriting, Scheduling])
def test_real_signals(lib, kind):
    way = kind(lib)
    way.install().undo()
    started = time.perf_counter()
    way.install().undo()
    duration = time.perf_counter() - started
    generator = random.Random(0)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    interrupts = 0
    try:
        while interrupts < 40:
            with all_or_nothing(way, lib):
                try:
                    signal.setitimer(signal.ITIMER_REAL, generator.uniform(1e-6, duration))
                    way.install().undo()
                    signal.setitimer(signal.ITIMER_REAL, 0)
                except KeyboardInterrupt:
                    interrupts += 1
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
