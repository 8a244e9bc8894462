"""Where a name went, and on which evidence."""

import pytest

from text_library import pair_of, target

BODY = "(xs, limit):\n    kept = [x for x in xs if x < limit]\n    return sum(kept) / len(kept)\n"
F, G, H = (f"def {name}{BODY}" for name in "fgh")
SHIM = "def f(xs, limit):\n    warn('use g')\n    return g(xs, limit)\n"
HOOK = "def __getattr__(name):\n    if name == 'f':\n        return g\n"

CASES = {
    "a similar name": ("def load_all(): ...", "def load_al(x): ...", "lib.core:load_all", None),
    "tiny code is alike by chance": ("def f(): ...", "def g(): ...", "lib.core:f", None),
    "two copies": (F, G + H, "lib.core:f", None),
    "a copy that was there before": (F + G, G, "lib.core:f", None),
    "a namesake that was there before": ({"lib.core": F, "lib.b": F}, {"lib.core": "", "lib.b": F}, "lib.core:f", None),
    "a helper is no shim": ("def f(xs):\n    warn('slow')\n    return g(xs, 1)\n" + G, G, "lib.core:f", None),
    "an alias": (G + "f = g", G, "lib.core:f", ("lib.core:g", "pointer")),
    "a shim": (SHIM + G, G, "lib.core:f", ("lib.core:g", "pointer")),
    "a hook": (HOOK + G, G, "lib.core:f", ("lib.core:g", "pointer")),
    "a re-export": ({"lib.core": "from .b import f", "lib.b": F}, {"lib.core": "", "lib.b": F}, "lib.core:f", ("lib.b:f", "pointer")),
    "renamed": (F, G, "lib.core:f", ("lib.core:g", "same code")),
    "moved": (F, {"lib.core": "", "lib.b": F}, "lib.core:f", ("lib.b:f", "same code")),
    "moved and changed": (F, {"lib.core": "", "lib.b": "def f(): ..."}, "lib.core:f", ("lib.b:f", "same name")),
    "out of a module that is gone": ({"lib.a": F}, {"lib.b": F + G}, "lib.a:f", ("lib.b:f", "same code")),
    "a module": ({"lib.a": F + G}, {"lib.b": F + G}, "lib.a", ("lib.b", "same code")),
    "a module that was split": ({"lib.a": F + G}, {"lib.b": F, "lib.c": G}, "lib.a", None),
}  # fmt: skip


@pytest.mark.parametrize(("old", "new", "name", "expected"), CASES.values(), ids=CASES)
def test_the_destination(old, new, name, expected):
    found = pair_of(old, new).gone(target(name)).destination
    assert (found and (str(found.target).removesuffix(":"), found.evidence)) == expected


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (G, "lib.core:f is gone; it was renamed to lib.core:g"),
        ({"lib.core": "", "lib.b": F}, "lib.core:f is gone; it has moved to lib.b:f"),
        ("def ff(): ...", "lib.core:f is gone; the nearest there: ff (lib/core.py:1)"),
        ("", "lib.core:f is gone"),
    ],
)
def test_the_words(new, words):
    assert str(pair_of(F, new).gone(target("lib.core:f"))) == words
