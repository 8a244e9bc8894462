"""Whether one function takes every call of another."""

import itertools
import random

import pytest

from rewriter.locate.parameters import interface_of
from rewriter.planning import signatures


def differences(old, new, unnamed=0, ignored=()):
    both = (interface_of(f"def f({each}): ...\n").signature for each in (old, new))
    return signatures.differences(*both, unnamed, ignored)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("a, b=1", "a, b=2", []),
        ("a, b=1", "*args, **kwargs", []),
        ("a, b=1, *, c", "a, *rest, **more", []),
        ("a", "a, b=1, *, c=2", []),
        ("a, /", "x", []),
        ("a, *, b", "a, b", []),
        ("a, b=1", "a", ["lacks `b`"]),
        ("a, new=0, b=1, c=2", "a, b=1, c=2", ["lacks `new`"]),
        ("a, b=1", "a, **kwargs", ["lacks `b`"]),
        ("a, b=1", "a, c=1, **kwargs", ["has `c` in the place of `b`"]),
        ("a, b=1", "a, b", ["has no default for `b`"]),
        ("a", "a, b", ["requires `b`"]),
        ("a, b", "a, gone, b", ["requires `gone`"]),
        ("a, **kwargs", "a", ["lacks `**kwargs`"]),
        ("*args", "", ["lacks `*args`"]),
        ("a, b", "a, *, b", ["takes `b` in another place, or in another way"]),
        ("a", "a, /", ["takes `a` in another place, or in another way"]),
    ],
)
def test_what_is_said(old, new, said):
    assert differences(old, new) == said


def test_self_may_have_any_name():
    assert differences("self, x", "trainer, x", unnamed=1) == []


@pytest.mark.parametrize(
    ("old", "new", "ignored"),
    [
        ("a, b", "a, c", "b"),
        ("a, b", "a, c", "c"),
        ("a, n=0, b=1", "a, b=1", "n"),
        ("a, **k", "a", "k"),
    ],
)
def test_an_ignored_parameter_settles_only_its_own_difference(old, new, ignored):
    assert differences(old, new) and not differences(old, new, ignored=[ignored])
    assert differences(f"z, {old}", new, ignored=[ignored])


def random_parameters(rng):
    while True:
        words = [f"{name}=None" if rng.random() < 0.5 else name for name in "abc"]
        words = (
            rng.sample(words, rng.randint(1, 3))
            if rng.random() < 0.3
            else words[: rng.randint(1, 3)]
        )
        for mark in rng.sample(["/", rng.choice(["*", "*args"])], rng.randint(0, 2)):
            words.insert(rng.randint(0, len(words)), mark)
        text = ", ".join(words + ["**kwargs"] * (rng.random() < 0.4))
        try:
            return text, eval(f"lambda {text}: None")
        except SyntaxError:
            continue


def takes(function, count, names):
    try:
        function(*range(count), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


def test_what_passes_takes_every_call():
    rng, passed = random.Random(0), 0
    for _ in range(6_000):
        (old, f), (new, g) = random_parameters(rng), random_parameters(rng)
        if not differences(old, new):
            passed += 1
            # What `**kwargs` may hold, source cannot tell: here, no name that either spells.
            named = [
                p.name for p in signatures.stated(f).parameters.values() if p.kind in (1, 3)
            ] + ["z"]
            subsets = [s for n in range(5) for s in itertools.combinations(named, n)]
            for count, names in itertools.product(range(5), subsets):
                assert takes(g, count, names) or not takes(f, count, names), (
                    old,
                    new,
                    count,
                    names,
                )
    assert passed > 300
