"""Which parts of a transform are meant when the caller gives a target with it."""

import pytest

from rewriter import Part, Transform, assign, rewrite


@pytest.mark.parametrize(
    ("target", "table", "limit"),
    [
        pytest.param("lib:T['b']", {"a": 1, "b": 2}, 1, id="another key"),
        pytest.param("lib:T['a']", {"a": 2, "b": 1}, 2, id="the same spelling"),
        pytest.param('lib:T["a"]', {"a": 2, "b": 1}, 2, id="other quotes"),
    ],
)
def test_all_parts_are_kept_if_the_transform_names_the_entry(toy, target, table, limit):
    lib = toy.load("T = {'a': 1, 'b': 1}\nLIMIT = 1")
    parts = [Part(target=name, edits=assign(2)) for name in ("lib:T['a']", "lib:LIMIT")]
    rewrite(target, Transform("t", parts=parts))
    assert (table, limit) == (lib.T, lib.LIMIT)
