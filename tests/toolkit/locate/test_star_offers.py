"""The test by text must let through every name that `import *` really brings."""

import pytest

from rewriter.locate import Installed
from rewriter.locate.star_offers import StarOffers

# Whether `x` is let through.
CASES = {
    "not in the file": ("y = 1", False),
    "not in __all__": ("x = y = 1\n__all__ = [\n    'y',\n]\n", False),
    "in __all__": ('x = 1\n__all__ = ("x",)\n', True),
    "without __all__": ("x = 1", True),
    "added to __all__": ("x = y = 1\n__all__ = ['y']\n__all__ += ['x']\n", True),
    "a sum": ("x = y = 1\n__all__ = ['y'] + ['x']\n", True),
    "under an if": ("x = y = 1\nif not x:\n    __all__ = ['y']\n", True),
    "in a docstring": ('"""\n__all__ = ["y"]\n"""\nx = 1', True),
    "by a further star": ("from .inner import *", True),
    "by a star over two lines": ("from .inner \\\n    import *", True),
}


@pytest.mark.parametrize(("source", "expected"), CASES.values(), ids=CASES)
def test_a_star_import(toy, source, expected):
    toy.write("lib.inner", "x = 1")
    toy.write("lib.outer", source)
    assert StarOffers(Installed(), heeds_all=True).may_bind("lib.outer", "x", "lib") is expected
    exec("from lib.outer import *", namespace := {})
    assert ("x" in namespace) is expected
