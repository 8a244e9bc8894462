"""Any sequence of rewrites and undos equals a fresh application of those that remain."""

import inspect
import random

import pytest

from rewriter import (
    RewriteError,
    Transform,
    add_parameter,
    delete,
    insert_after,
    insert_before,
    replace,
    rewrite,
    wrap,
)

SOURCE = "def f(x=1):\n    x += 1\n    x *= 2\n    return x\n"
POOL = {
    "add": ([insert_before("return $_", "x += 3")], ()),
    "double": ([replace("return $X", "return $X * 2")], "add"),
    "negate": ([replace("return $X", "return -$X")], "*"),
    "drop": ([delete("x *= 2")], ()),
    "needs the dropped line": ([insert_after("x *= 2", "x -= 7")], ()),
    "builds on add": ([replace("x += 3", "x += 30")], "add"),
    "parameter": ([add_parameter("k=5"), insert_after("x += 1", "x += k")], ()),
    "uses the parameter": ([insert_before("return $_", "x *= k")], "parameter"),
    "binds": ([insert_after("x += 1", "x = g(x)", bind={"g": lambda x: x + 11})], ()),
    "binds the same name": ([insert_after("x += 1", "x = g(x)", bind={"g": lambda x: x * 13})], ()),
    "wraps": ([wrap(lambda original: original() + 1000)], ()),
}


def observe(function):
    source = inspect.getsource(function)
    return function(), source, str(inspect.signature(function)), function.__code__.co_code


@pytest.mark.parametrize("seed", range(25))
def test_history_does_not_matter(toy, seed):
    chance = random.Random(seed)
    used, fresh = toy.load(SOURCE, "used").f, toy.load(SOURCE, "fresh").f
    pool = {n: Transform(n, target="any:f", edits=e, after=after) for n, (e, after) in POOL.items()}
    reports = {}
    for _ in range(25):
        name, before = chance.choice(list(pool)), observe(used)
        try:
            if name in reports:
                reports[name].undo()
                del reports[name]
            else:
                reports[name] = rewrite(used, pool[name])
        except RewriteError:
            assert observe(used) == before
        if not reports:
            assert observe(used) == observe(fresh)
            continue
        with rewrite(fresh, *(pool[name] for name in reports)):
            assert observe(used) == observe(fresh)
