"""Threads that install, undo, import, call and ask `status()` at once."""

import gc
import importlib
import random
import sys
import threading
import time
import types
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import every_kind
from every_kind import FUNCTIONS, IN_FORCE, STOCK, behaviour, traces
from rewriter import Part, Transform, assign, plan, replace, restore, rewrite, schedule, status


@pytest.fixture(autouse=True)
def _short_switch_interval():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def run_together(workers, watchers=()):
    """Run each worker once, and each watcher again and again until the workers are done."""
    is_done = threading.Event()

    def repeat(watcher):
        while not is_done.is_set():
            watcher()

    with ThreadPoolExecutor(len(workers) + len(watchers)) as pool:
        watching = [pool.submit(repeat, watcher) for watcher in watchers]
        try:
            for future in [pool.submit(worker) for worker in workers]:
                future.result()
        finally:
            is_done.set()
        for future in watching:
            future.result()


def check_status(sizes):
    """Assert that nothing is foreign, and that each transform in `sizes` is whole or absent."""
    results = status()
    assert [result for result in results if result.outcome not in ("applied", "pending")] == []
    counts = Counter((result.transform, result.outcome) for result in results)
    for name, size in sizes.items():
        assert (counts[name, "applied"], counts[name, "pending"]) in [(0, 0), (size, 0)]


def test_eight_threads_do_everything_at_once(toy):
    libs = {name: toy.load(every_kind.LIBRARY, name) for name in ("direct", "planned")}
    transforms = {name: every_kind.transform(name) for name in libs}
    sizes = {transform.name: len(transform.parts) for transform in transforms.values()}
    before = [traces(lib) for lib in libs.values()]
    unimported = [f"zoo.model_{number}" for number in range(40)]
    for name in unimported:
        toy.write(name, "SIZE = 1\ndef f():\n    return 1\n")
    parts = [
        Part(target="zoo.model_*:f", edits=replace("1", "n", bind={"n": 2})),
        Part(target="zoo.model_*:SIZE", edits=assign(2)),
    ]
    at_import = schedule(Transform("at-import", parts=parts))
    direct = libs["direct"]

    def install_and_undo(generator):
        report = rewrite(transforms["direct"])
        assert len({result.outcome for result in report.results}) == 1
        if generator.random() < 0.3:
            restore("direct:edited")
        report.undo()

    def schedule_and_cancel(generator):
        schedule(transforms["planned"]).undo()

    def change_an_instance(generator):
        model, n = direct.Model(), generator.randrange(100)
        with rewrite(model.forward, replace("x + 5", "x + n", bind={"n": n}), only_instance=True):
            assert model.forward(1) == 1 + n
        assert model.forward(1) == 6

    def import_a_module(generator):
        if names := unimported[-3:]:
            module = importlib.import_module(generator.choice(names))
            assert (module.f(), module.SIZE) == (2, 2)
            del unimported[-1:]

    def call(generator):
        for _ in range(200):
            lib, name = libs[generator.choice(list(libs))], generator.choice(FUNCTIONS)
            assert getattr(lib, name)(1) in (STOCK[name], IN_FORCE[name])

    def ask(generator):
        check_status(sizes)

    def worker(seed):
        generator = random.Random(seed)
        actions = [install_and_undo, schedule_and_cancel, change_an_instance, import_a_module]
        actions = [*actions, call, call, ask, ask] * 4
        generator.shuffle(actions)
        return lambda: [action(generator) for action in actions]

    run_together([worker(seed) for seed in range(8)])
    at_import.undo()
    gc.collect()
    restore(direct.Model().forward, only_instance=True)
    for lib in libs.values():
        lib.wrapped.cache_clear()  # A call that began before an undo may have stored its result.
    assert [behaviour(lib) for lib in libs.values()] == [STOCK, STOCK]
    assert ([traces(lib) for lib in libs.values()], status()) == (before, [])


def test_two_threads_that_assign_and_undo_leave_stock(toy):
    lib = toy.load("X = 0")
    generator = random.Random(0)

    def give_way(frame, event, argument):
        """Lets the other thread run. The switch interval alone seldom does so within `undo`."""
        if generator.random() < 0.05:
            time.sleep(0)

    def assign_and_undo(value):
        for _ in range(30):
            report = rewrite("lib:X", assign(value))
            sys.setprofile(give_way)  # For this thread alone.
            report.undo()
            sys.setprofile(None)

    # Short rounds, each checked, since later work may hide a value that was left behind.
    for _ in range(4):
        run_together([lambda: assign_and_undo(1), lambda: assign_and_undo(2)])
        assert (lib.X, status()) == (0, [])


@pytest.mark.parametrize("install", [rewrite, schedule])
def test_status_gives_the_state_before_or_after(toy, install):
    toy.load(every_kind.LIBRARY)
    transform = every_kind.transform()
    run_together(
        workers=[lambda: [install(transform).undo() for _ in range(12)]],
        watchers=[lambda: check_status({transform.name: len(transform.parts)})],
    )


def test_an_unfinished_installation_is_neither_listed_nor_restored(toy):
    lib = toy.load("A = B = 0")

    def look():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(restore, "lib:A").result()
            return pool.submit(status).result()

    parts = [
        Part(target="lib:A", edits=assign(1)),
        Part(target="lib:B", edits=assign(code="look()", bind={"look": look})),
    ]
    rewrite(Transform("t", parts=parts))
    assert (lib.A, lib.B, len(status())) == (1, [], 2)


def test_assign_while_modules_are_imported(toy):
    """A finalizer that the garbage collector runs is where another thread gets to import."""
    toy.load("X = object()")
    plan("lib:X", assign(1))
    toy.packages.add("arrived")

    def import_one(phase, details):
        sys.modules[f"arrived.m{len(sys.modules)}"] = types.ModuleType("arrived")

    thresholds = gc.get_threshold()
    gc.callbacks.append(import_one)
    gc.set_threshold(50, 10**6, 10**6)
    # Without these, Python would take the pairs of `sys.modules.items()` from its free list.
    pairs = [(number, number) for number in range(5000)]
    sys.modules.update({f"arrived.n{number}": sys for number, _ in pairs[:2500]})
    try:
        assert rewrite("lib:X", assign(1)).outcome == "applied"
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(import_one)
