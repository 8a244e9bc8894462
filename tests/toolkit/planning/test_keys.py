"""The cache keys of parts with template functions, within one process."""

import sys

from rewriter import Part, Transform, replace, rewrite
from rewriter.planning import keys

SOURCE = """
def f():
    return 0

def g():
    return 0

def h():
    return 0
"""


def counting_template():
    count = 0

    def template(found):
        nonlocal count
        count += 1
        return f"return {count}"

    return template


def test_a_template_that_writes_to_its_closure_is_not_cached(toy):
    lib = toy.load(SOURCE)
    for _ in range(2):
        edit = replace("return 0", counting_template())
        with rewrite(Transform("count", target="lib:*", edits=edit)):
            assert [lib.f(), lib.g(), lib.h()] == [1, 2, 3]


def test_each_part_is_keyed_once_in_a_plan(toy, monkeypatch):
    toy.load(SOURCE)
    keyed = []
    part_digest = keys.part_digest

    def counted_digest(part):
        keyed.append(part)
        return part_digest(part)

    monkeypatch.setattr(keys, "part_digest", counted_digest)
    first = Part(target="lib:*", edits=replace("return 0", lambda found: "return 1"))
    second = Part(target=["lib:f", "lib:g"], edits=replace("return 1", "return 2"))
    # A part that is out of range makes the planner validate all three.
    third = Part(target="lib:h", edits=replace("1", "3"), requires="no-such-distribution")
    transform = Transform("three", parts=[first, second, third])
    for _ in ("cold", "warm"):
        keyed.clear()
        with rewrite(transform) as report:
            assert [result.outcome for result in report.results] == ["applied"] * 5
        assert keyed == [first, second, third]


def test_a_key_does_not_outlive_its_plan(toy):
    lib = toy.load(SOURCE)
    own = toy.load("N = 1\ndef template(found): return f'return {N}'", "own")
    transform = Transform("global", target="lib:*", edits=replace("return 0", own.template))
    for number in (1, 2, 1):
        own.N = number
        with rewrite(transform):
            assert [lib.f(), lib.g(), lib.h()] == [number] * 3


def test_a_key_holds_what_importing_a_later_target_has_changed(toy):
    lib = toy.load(SOURCE)
    own = toy.load("N = 1\ndef template(found): return f'return {N}'", "own")
    toy.write("late", f"import own\nown.N = 2\n{SOURCE}")
    edit = replace("return 0", own.template)
    transform = Transform("global", target=["lib:f", "late:f"], edits=edit)
    rewrite(transform).undo()
    own.N = 1
    with rewrite(transform):
        assert [lib.f(), sys.modules["late"].f()] == [1, 1]
