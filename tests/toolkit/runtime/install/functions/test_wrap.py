import asyncio
import inspect
import traceback

import pytest

from rewriter import add_parameter, replace, rewrite, wrap

SOURCE = """
class Base:
    def f(self, a, b=2, *, new=None):
        return a, b, new

class C(Base):
    def f(self, a: int, b=2, *, new=None) -> tuple:
        "doc"
        return super().f(a, b, new=new)

def generator():
    return (yield 1)

async def coroutine():
    return 1

async def stream(log):
    try:
        log.append((yield 1))
        yield 2
    except KeyError:
        yield "caught"
    finally:
        log.append("closed")
"""


def through(original, *args, **kwargs):
    return original(*args, **kwargs)


def test_the_wrapper_sees_the_call_as_it_was_made(toy):
    lib = toy.load(SOURCE)
    instance, calls = lib.C(), []
    signature, code = inspect.signature(instance.f), lib.C.f.__code__

    def record(original, *args, **kwargs):
        calls.append((args, kwargs))
        return original(*args, **kwargs)

    with rewrite(lib.C.f, wrap(record)) as report:
        assert instance.f(1, new=3) == (1, 2, 3)
        assert inspect.signature(instance.f) == signature
        assert (lib.C.f.__name__, lib.C.f.__doc__) == ("f", "doc")
        assert "return super().f(a, b, new=new)" in inspect.getsource(lib.C.f)
        assert "Runs inside record(" in report.diff
        with pytest.raises(TypeError, match=r"C\.f\(\) missing") as caught:
            instance.f()
        assert traceback.extract_tb(caught.tb)[1].line.startswith("def f(self")
    assert calls[0] == ((instance, 1), {"new": 3})
    assert lib.C.f.__code__ is code
    assert vars(lib.C.f) == {}


def test_wrappers_stack_around_all_other_edits(toy):
    f = toy.load("def f():\n    return 'f'\n").f
    inner = rewrite(f, wrap(lambda original, **kwargs: f"({original(**kwargs)})"))
    rewrite(f, wrap(lambda original, **kwargs: f"[{original(**kwargs)}]"))
    rewrite(f, add_parameter("k='g'"), replace("'f'", "k"))
    assert (f(), f(k="h"), str(inspect.signature(f))) == ("[(g)]", "[(h)]", "(*, k='g')")
    inner.undo()
    assert f() == "[g]"


@pytest.mark.parametrize(
    ("parameters", "args", "kwargs"),
    [
        ("", (), {}),
        ("a, /, holder=2", (1,), {}),
        ("*rest, k, **more", (1, 2), {"k": 3, "z": 4}),
        ("a, *, k=1", (1,), {"k": 2}),
    ],
)
def test_unwrapping_does_not_pass_the_wrapper_by(toy, parameters, args, kwargs):
    f = toy.load(f"def f({parameters}):\n    return locals()\n").f
    stock, spec = f(*args, **kwargs), inspect.getargs(f.__code__)
    rewrite(f, wrap(lambda original, *a, **k: [original(*a, **k)]))
    rewrite(f, wrap(lambda original, *a, **k: {0: original(*a, **k)}))
    assert inspect.unwrap(f)(*args, **kwargs) == f(*args, **kwargs) == {0: [stock]}
    assert inspect.getargs(inspect.unwrap(f).__code__) == spec


def test_a_generator_stays_one(toy):
    lib = toy.load(SOURCE)
    rewrite(lib.generator, wrap(through))
    running = lib.generator()
    assert inspect.isgeneratorfunction(lib.generator)
    assert next(running) == 1
    with pytest.raises(StopIteration, match="sent"):
        running.send("sent")


def test_a_coroutine_stays_one(toy):
    lib = toy.load(SOURCE)

    async def plus_one(original):
        return await original() + 1

    rewrite(lib.coroutine, wrap(through), wrap(plus_one))
    assert inspect.iscoroutinefunction(lib.coroutine)
    assert asyncio.run(lib.coroutine()) == 2


def test_an_asynchronous_generator_stays_one(toy):
    lib = toy.load(SOURCE)

    async def drive():
        log = []
        running = lib.stream(log)
        log += [await anext(running), await running.asend("sent"), await running.athrow(KeyError())]
        await running.aclose()
        return log + [item async for item in lib.stream([])]

    stock = asyncio.run(drive())
    rewrite(lib.stream, wrap(through))
    assert inspect.isasyncgenfunction(lib.stream)
    assert asyncio.run(drive()) == stock
