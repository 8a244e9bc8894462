import asyncio
import functools
import inspect
import pickle
import sys
import traceback

import pytest

from rewriter import (
    DriftError,
    Part,
    RewriteError,
    Transform,
    add_parameter,
    override,
    plan,
    replace,
    rewrite,
    status,
    wrap,
)

SCALE = 100
LIBRARY = """
import contextlib, functools
SCALE = 2

def doubled(function):
    @functools.wraps(function)
    def inner(*args, **kwargs):
        return 2 * function(*args, **kwargs)
    return inner

def step(x, rate=1):
    "Takes a step."
    return x * SCALE * rate

@doubled
def decorated(x):
    return x

def numbers(n):
    yield n

async def fetch(n):
    return n

async def stream(n):
    yield n

@contextlib.contextmanager
def scope():
    yield "stock"

class Base:
    def run(self, x):
        return ["base", x]
    @classmethod
    def make(cls):
        return ["base", cls.__name__]

class Runner(Base):
    def run(self, x):
        return ["stock"]
    @classmethod
    def make(cls):
        return ["stock"]
    @staticmethod
    def plain(x):
        return "stock"
    @property
    def size(self):
        return 1

class Child(Runner):
    pass
"""


@pytest.fixture
def lib(toy):
    return toy.load(LIBRARY)


def test_it_runs_in_its_own_globals_with_its_own_defaults(lib):
    def fast(x, rate=3, extra=0, *, loud=False):
        return x * SCALE * rate + extra

    earlier = lib.step
    with rewrite(lib.step, override(fast)) as report:
        assert (earlier(1), lib.step(1, 2, 5), lib.step(x=1, extra=1)) == (300, 205, 301)
        assert str(inspect.signature(lib.step)) == "(x, rate=1, extra=0, *, loud=False)"
        assert (lib.step.__doc__, pickle.loads(pickle.dumps(lib.step))) == (
            "Takes a step.",
            earlier,
        )
        assert "+# Runs fast(...) in place of its body." in report.diff
    assert (lib.step(1), str(inspect.signature(lib.step))) == (2, "(x, rate=1)")


def test_the_librarys_decorators_stay_around_it(lib):
    def scope():
        yield "mine"

    rewrite(lib.decorated, override(lambda x: x + 1))
    rewrite(lib.scope, override(scope))
    with lib.scope() as given:
        assert (lib.decorated(1), given) == (4, "mine")


def test_generators_and_coroutines_keep_their_kind(lib):
    def numbers(n):
        return (yield n + 1)

    async def fetch(n):
        return n + 1

    async def stream(n):
        yield n + 1

    async def both():
        return await lib.fetch(1), [each async for each in lib.stream(1)]

    for new in (numbers, fetch, stream):
        rewrite(f"lib:{new.__name__}", override(new))
    running = lib.numbers(1)
    assert next(running) == 2
    with pytest.raises(StopIteration, match="sent"):
        running.send("sent")
    assert asyncio.run(both()) == (2, [2])
    assert inspect.isgeneratorfunction(lib.numbers) and inspect.iscoroutinefunction(lib.fetch)


def test_static_and_class_methods_and_properties(lib):
    rewrite(lib.Runner.plain, override(staticmethod(lambda x: x)))
    rewrite(lib.Runner.make, override(classmethod(lambda cls: cls.__name__)))
    rewrite("lib:Runner.size", override(lambda runner: 7))
    assert (lib.Runner().plain(1), lib.Child.make(), lib.Runner().size) == (1, "Child", 7)


def at_module_level(self, x):
    return ["mine", *super().run(x)]


def with_handlers(self, x):
    # Enough code that the handlers' offsets need two bytes.
    total = (lambda: x)() + x + x + x + x + x + x + x + x + x + x + x + x + x + x + x + x + x
    try:
        try:
            raise KeyError(total)
        finally:
            first = "mine"
    except KeyError:
        return [first, *super().run(x)]


def with_closure(word):
    def run(self, x):
        return [word, *super().run(x)]

    return run


def decorated(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


class Elsewhere:
    def run(self, x):
        return ["mine", *super().run(x)]


@pytest.mark.parametrize(
    "replacement",
    [
        at_module_level,
        with_handlers,
        with_closure("mine"),
        Elsewhere.run,
        decorated(at_module_level),
        functools.partial(at_module_level),
    ],
    ids=["module", "handlers", "closure", "other class", "decorated", "partial"],
)
def test_super_means_the_targets_class(lib, replacement):
    with pytest.raises((RuntimeError, TypeError), match="super"):
        replacement(lib.Child(), 1)
    rewrite(lib.Runner.run, override(replacement))
    assert lib.Child().run(1) == ["mine", "base", 1]


def test_super_in_a_class_method_and_the_lines_of_a_traceback(lib, toy):
    source = (
        "def make(cls):\n    return super().make()\ndef run(self, x):\n    super()\n    1 / 0\n"
    )
    mine = toy.load(source, "mine")
    rewrite(lib.Runner.make, override(mine.make))
    rewrite(lib.Runner.run, override(mine.run))
    assert lib.Child.make() == ["base", "Child"]
    with pytest.raises(ZeroDivisionError) as raised:
        lib.Runner().run(1)
    assert traceback.extract_tb(raised.tb)[-1].line == "1 / 0"


def python_calls(call):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        call()
    finally:
        sys.setprofile(None)
    return names[1:]


@pytest.mark.parametrize("as_string", [False, True])
def test_a_call_costs_one_more_python_call(lib, toy, as_string):
    mine = toy.load("def fast(x, rate=1):\n    return x\nasync def get(n):\n    return n\n", "mine")
    rewrite(lib.step, override("mine:fast" if as_string else mine.fast))
    rewrite(lib.fetch, override(mine.get))
    lib.step(1)
    assert python_calls(lambda: lib.step(1)) == ["step", "fast"]
    assert python_calls(lambda: [*lib.fetch(1).__await__()]) == ["fetch", "get"]


def test_a_string_is_checked_from_source_and_imported_at_the_first_call(lib, toy):
    toy.write(
        "mine",
        """
        import lib
        def run(self, x, more=3):
            return [more, *super().run(x)]
        def around(original, x, rate=1):
            return -original(x, rate)
        def narrow(self): ...
        """,
    )
    with pytest.raises(DriftError, match=r"mine:narrow cannot take every call .* lacks `x`"):
        rewrite(lib.Runner.run, override("mine:narrow"))
    rewrite(lib.Runner.run, override("mine:run"))
    rewrite(lib.step, wrap("mine:around"))
    assert str(inspect.signature(lib.Runner.run)) == "(self, x, more=3)"
    assert "mine" not in sys.modules
    assert (lib.Runner().run(1), lib.step(1)) == ([3, "base", 1], -2)


@pytest.mark.parametrize("name", ["mine:nothing", "nowhere:fast"])
@pytest.mark.parametrize("edit", [override, wrap])
def test_a_string_that_names_nothing_drifts(lib, toy, edit, name):
    toy.write("mine", "def fast(x, rate=1): ...")
    with pytest.raises(DriftError, match=f"there is no {name} to call"):
        rewrite(lib.step, edit(name))


def test_a_string_that_cannot_be_imported_raises_at_each_call(lib, toy):
    toy.write("mine", "import no_such_module\ndef fast(x, rate=1): ...")
    rewrite(lib.step, override("mine:fast"))
    for _ in range(2):
        with pytest.raises(DriftError, match=r"mine:fast cannot be imported.*no_such_module"):
            lib.step(1)


def test_a_string_without_a_def_is_noted(lib, toy):
    toy.write("mine", "fast = lambda x, rate=1: 9")
    assert "are not checked" in rewrite(lib.step, override("mine:fast")).results[0].notes[0]
    assert lib.step(1) == 9


def test_a_difference_drifts_unless_it_is_ignored(lib):
    @functools.wraps(lib.step)  # It must not make the two look alike.
    def fast(x, speed=1):
        return 0

    with pytest.raises(DriftError, match="has `speed` in the place of `rate`"):
        rewrite(lib.step, override(fast))
    assert (lib.step(1), status()) == (2, [])
    rewrite(lib.step, override(fast, ignore_parameters="rate"))
    assert (lib.step(1), str(inspect.signature(lib.step))) == (0, "(x, rate=1)")


def test_for_a_wrapper_a_difference_is_a_note(lib):
    (result,) = rewrite(lib.step, wrap(lambda original, x: original(x))).results
    assert result.outcome == "applied" and "lacks `rate`" in result.notes[0]
    assert plan(lib.step, wrap(lambda f, *a, **k: f(*a, **k))).results[0].notes == ()


def test_wrap_goes_around_it_in_either_order(lib):
    edits = [wrap(lambda original, *a, **k: -original(*a, **k)), override(lambda x, rate=1: 5)]
    for ordered in (edits, edits[::-1]):
        reports = [rewrite(lib.step, edit) for edit in ordered]
        assert lib.step(1) == -5
        reports[ordered.index(edits[1])].undo()
        assert lib.step(1) == -2
        reports[ordered.index(edits[0])].undo()


FAST = Transform("fast", target="lib:step", edits=[override(lambda x, rate=1: 5)])


@pytest.mark.parametrize(
    "edit", [replace("SCALE", "3"), add_parameter("y=1"), override(lambda x, rate=1: 6)]
)
@pytest.mark.parametrize("order", [1, -1])
def test_it_hides_no_other_change(lib, edit, order):
    first, second = [FAST, Transform("other", target="lib:step", edits=[edit])][::order]
    rewrite(first)
    before = lib.step(1)
    with pytest.raises(DriftError, match="would hide") as raised:
        rewrite(second)
    assert "fast" in str(raised.value) and "other" in str(raised.value)
    assert (lib.step(1), len(status())) == (before, 1)


def test_all_or_nothing_beside_a_text_edit(lib):
    parts = [Part(target="lib:decorated", edits=[replace("return x", "return 0")])]
    parts.append(Part(target="lib:step", edits=[override(lambda x: 0)]))
    with pytest.raises(DriftError, match="lacks `rate`"):
        rewrite(Transform("both", parts=parts))
    assert (lib.decorated(1), lib.step(1)) == (2, 2)


def test_a_replacement_that_holds_the_function_is_told_of_wrap(lib):
    original = lib.step
    with pytest.raises(DriftError, match="itself"):
        rewrite(lib.step, override(lib.step))
    (result,) = plan(lib.step, override(lambda x, rate=1: original(x) + 1)).results
    assert "use wrap()" in result.notes[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: override(3), "takes a function or 'module:function'"),
        (lambda: override("fast"), "takes a function or 'module:function'"),
        (lambda: override("mine:*"), "takes a function or 'module:function'"),
        (lambda: override(len, ignore_parameters="a, b"), "takes a list of names"),
        (lambda: override(len, reviewed="2.4.0"), 'give reviewed=""'),
        (lambda: wrap(len, reviewed=True), 'give reviewed=""'),
    ],
)
def test_a_wrong_call(call, message):
    with pytest.raises(RewriteError, match=message):
        call()
