"""The cache keys of parts with template functions, within one process."""

from rewriter import Transform, replace, rewrite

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
