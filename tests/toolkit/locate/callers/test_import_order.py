import pytest

from rewriter.locate import Installed
from rewriter.locate.callers.import_order import loads

CASES = {
    "in a function": ("def f():\n    import lib.user", False),
    "under a condition": ("import sys\nif not sys.argv:\n    import lib.user", False),
    "in a circle without it": ("import lib.first", False),
    "by its name": ("import lib.user", True),
    "from its package": ("from . import user", True),
    "a name from it": ("from .user import run", True),
    "by way of another": ("from .middle import *", True),
}


@pytest.mark.parametrize(("code", "is_loaded"), CASES.values(), ids=CASES)
def test_what_an_import_loads(toy, code, is_loaded):
    toy.write("lib.user", "def run(): ...")
    toy.write("lib.middle", "import lib.user")
    toy.write("lib.first", code)
    assert loads(Installed(), ["lib.first"], "lib.user") == is_loaded


def test_a_module_s_package_is_imported_first(toy):
    toy.write("lib.user", "")
    toy.write("lib.first", "")
    toy.write("lib.__init__", "from . import user")
    assert loads(Installed(), ["lib.first"], "lib.user")
