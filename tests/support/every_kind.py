"""A small library, and a transform with a part of every kind, for tests of all or nothing."""

import threading

from rewriter import (
    Part,
    Transform,
    add_parameter,
    assign,
    define,
    override,
    replace,
    status,
    wrap,
)

LIBRARY = """
import abc, functools

LIMIT = 1
TABLE = {"key": 1}

def edited(x):
    return x + 1

def extended(x):
    return x + 2

@functools.cache
def wrapped(x):
    return x + 3

def overridden(x):
    return x + 4

class Base(abc.ABC):
    rate = 1

    def forward(self, x):
        return x + 5

    @abc.abstractmethod
    def hook(self): ...

class Model(Base):
    def hook(self): ...
"""
FUNCTIONS = ("edited", "extended", "wrapped", "overridden")
STOCK = {
    "edited": 2, "extended": 3, "wrapped": 4, "overridden": 5,
    "LIMIT": 1, "rate": 1, "abstract": {"hook"}, "entry": 1, "NEW": None,
}  # fmt: skip
IN_FORCE = {
    "edited": -11, "extended": 21, "wrapped": -4, "overridden": 40,
    "LIMIT": 7, "rate": 8, "abstract": set(), "entry": 9, "NEW": 14,
}  # fmt: skip


def negated(original, *args, **kwargs):
    return -original(*args, **kwargs)


def forty(x):
    return 40


def transform(module="lib", **options):
    edits = {
        "edited": replace(
            "x + 1", "neg(x + n)", bind={"n": 10}, imports="from operator import neg"
        ),
        "LIMIT": assign(7),
        "extended": [add_parameter("k: int = 20"), replace("x + 2", "x + k")],
        "Model.rate": assign(8),
        "Base.hook": assign(forty),
        "wrapped": wrap(negated),
        "TABLE['key']": assign(9),
        "overridden": override(forty),
        "NEW": define(code="LIMIT * 2"),
    }
    parts = [Part(target=f"{module}:{name}", edits=edit) for name, edit in edits.items()]
    return Transform(f"every-kind-{module}", parts=parts, **options)


def behaviour(lib):
    """What each target of the transform gives: `STOCK`, `IN_FORCE`, or a mixture."""
    return {name: getattr(lib, name)(1) for name in FUNCTIONS} | {
        "LIMIT": lib.LIMIT,
        "rate": lib.Model.rate,
        "abstract": set(lib.Base.__abstractmethods__),
        "entry": lib.TABLE["key"],
        "NEW": getattr(lib, "NEW", None),
    }


def traces(lib):
    """All that a change could leave behind in the library, for comparing before and after."""
    functions = [lib.edited, lib.extended, lib.overridden, lib.Base.forward]
    functions.append(lib.wrapped.__wrapped__)
    states = [
        (id(f.__code__), f.__kwdefaults__, dict(f.__annotations__), dict(vars(f)))
        for f in functions
    ]
    return states, [
        dict(table) for table in (vars(lib), vars(lib.Base), vars(lib.Model), lib.TABLE)
    ]


def outcomes_in_another_thread():
    """The outcomes in `status()`. Another thread asks, so a lock that is left held shows."""
    answers = []
    thread = threading.Thread(target=lambda: answers.append(status()), daemon=True)
    thread.start()
    thread.join(30)
    assert answers, "status() raised, or waits for a lock"
    return [result.outcome for result in answers[0]]
