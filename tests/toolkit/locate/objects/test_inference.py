"""What `subject()` gives: what it may be, and whether it surely is that."""

import pytest

from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import AFunction, AnInstance
from rewriter.model import Target
from text_library import TextLibrary

PRELUDE = """
import typing as t
from elsewhere import Unread, decorate
class A:
    def again(self) -> t.Self: ...
    @classmethod
    def make(cls):
        return cls()
class B(A): ...
class P(t.Protocol): ...
"""
HOLDER = "class H:\n{}\ndef subject():\n    return H().x"

# "A" is exactly an A, and "A+" may be of a subclass. "?" stands for anything else.
CASES = {
    "nothing to go by": ("def subject(x):\n    return x", "?"),
    "two classes": ("def subject(x):\n    return A() if x else B()", "A B"),
    "one way unseen": ("def subject(x):\n    return A() if x else x", "A ?"),
    "a protocol": ("def subject() -> P: ...", "P+ ?"),
    "a generator": ("def subject() -> A:\n    yield", "A+ ?"),
    "a coroutine": ("async def subject() -> A: ...", "A+ ?"),
    "overloads": ("@t.overload\ndef subject(x) -> B: ...\ndef subject(x) -> A: ...", "A+ ?"),
    "an unread decorator": ("@decorate\ndef subject():\n    return A()", "A ?"),
    "an element": ("def subject(xs: list[A]):\n    return xs[0]", "A+ ?"),
    "endless": ("def subject():\n    return subject()", "?"),
    "a global that a function sets": ("x = A()\ndef f():\n    global x\n    x = 1\ndef subject():\n    return x", "A ?"),
    "a descriptor": (HOLDER.format("    x = A()"), "A ?"),
    "behind an unread base": ("class M:\n    @property\n    def x(self) -> A: ...\nclass H(Unread, M): ...\ndef subject():\n    return H().x", "A+ ?"),
    "set anew elsewhere": (HOLDER.format("    def __init__(self):\n        self.x = A()\n    def f(self, x):\n        self.x = x"), "A ?"),
    "a constructor": ("def subject():\n    return A()", "A"),
    "the last assignment": ("def subject():\n    x = B()\n    x = A()\n    return x", "A"),
    "or None": ("def subject(x):\n    return A() if x else None", "A"),
    "an optional string": ("def subject() -> 't.Optional[A]': ...", "A+"),
    "a union with None": ("def subject() -> A | None: ...", "A+"),
    "isinstance": ("def subject(x):\n    if isinstance(x, B):\n        return x", "B+"),
    "Self in a subclass": ("def subject():\n    return B().again()", "B"),
    "cls in a subclass": ("def subject():\n    return B.make()", "B"),
    "an import inside": ("def subject():\n    from .core import B as Other\n    return Other()", "B"),
    "set by __init__": (HOLDER.format("    def __init__(self, x: A):\n        self.x = x"), "A+"),
    "a field": (HOLDER.format("    x: A"), "A+"),
    "a property": (HOLDER.format("    @property\n    def x(self):\n        return A()"), "A"),
}  # fmt: skip


@pytest.mark.parametrize(("source", "expected"), CASES.values(), ids=CASES)
def test_the_result_of_a_call(source, expected):
    inference = Surface(TextLibrary(PRELUDE + source)).inference
    options = inference.result(AFunction(Target("lib.core", "subject")))
    words = [each.cls.qualname + ("" if each.is_exact else "+") for each in options]
    assert " ".join(words if options.is_complete else [*words, "?"]) == expected


def test_a_class_of_another_package_is_followed():
    texts = {"lib.core": "from other import A\ndef f() -> A: ...", "other": "class A: ..."}
    options = Surface(TextLibrary(texts)).inference.result(AFunction(Target("lib.core", "f")))
    assert options.only == AnInstance(Target("other", "A"), is_exact=False)
