"""Whether a name means the same in two modules, held against the imported modules."""

import importlib

import pytest

from rewriter.locate import Installed, Source
from rewriter.locate.referents import Referents

FALLBACK = "try:\n    import pickle as x\nexcept ImportError:\n    import json as x\n"
COUNTER = "x = [0]\ndef bump():\n    global x\n    x = [1]\n"


@pytest.mark.parametrize(
    ("library", "mine", "is_same"),
    [
        pytest.param("x = [1]", "x = [1]", False, id="definitions that read alike"),
        pytest.param("def x(): ...", "def x(): ...", False, id="functions that read alike"),
        pytest.param("import json as x", FALLBACK, False, id="a fallback"),
        pytest.param("import json as x", "import json as x\nfor x in [1]: ...", False, id="a loop rebinds it"),
        pytest.param("x = [1]", "from lib import x\nx = x + [2]", False, id="imported and rebound"),
        pytest.param(COUNTER, "from lib import x, bump\nbump()", False, id="rebound after the import"),
        pytest.param("x = [1]", "from other import *", False, id="a star"),
        pytest.param("x = [1]", "from lib import x\nfrom other import *", False, id="a star after the import"),
        pytest.param("from math import e as x", "from typing import TYPE_CHECKING\nimport json as x\nif TYPE_CHECKING:\n    from math import e as x", False, id="another import for types"),
        pytest.param("x = [1]", "from lib import x", True, id="imported"),
        pytest.param("x = [1]", "from lib import *", True, id="imported by a star"),
        pytest.param("x = [1]", "from lib import *\nfrom lib import x", True, id="imported twice"),
        pytest.param(FALLBACK, "from lib import x", True, id="the library's fallback"),
        pytest.param("from other import x", "from other import x", True, id="from a third module"),
        pytest.param("import json.decoder as x", "from json import decoder as x", True, id="a submodule"),
        pytest.param("from json import JSONDecoder as x", "from json.decoder import JSONDecoder as x", True, id="a re-export"),
        pytest.param("if True:\n    import json as x", "import json as x", True, id="under a condition"),
    ],
)  # fmt: skip
def test_a_name_in_two_modules(toy, library, mine, is_same):
    for module, text in {"other": "x = [3]", "lib": library, "mine": mine}.items():
        toy.write(module, text + "\n")
    installed = Installed()
    sources = installed.source("mine"), installed.source("lib")
    assert Referents(installed).are_same("x", *sources) == is_same
    assert (importlib.import_module("mine").x is importlib.import_module("lib").x) == is_same


@pytest.mark.parametrize(
    ("text", "dotted", "place"),
    [
        pytest.param("", "x", None, id="unbound"),
        pytest.param("from json import *", "x", None, id="not in the star"),
        pytest.param("from absent import *", "x", "mine:x", id="a star without source"),
        pytest.param("", "max", "builtins:max", id="a builtin"),
        pytest.param("", "__name__", "mine:__name__", id="a module's own name"),
        pytest.param("import json", "json.JSONDecoder.decode", "json.decoder:JSONDecoder.decode", id="attributes"),
        pytest.param("from own.shim import loads", "loads", "json:loads", id="through the project"),
    ],
)  # fmt: skip
def test_where_a_name_leads(text, dotted, place):
    shim = Source("own.shim", "own/shim.py", b"from json import loads\n")
    referents = Referents(Installed(), own=[shim])
    referent = referents.of_dotted(Source("mine", "mine.py", text.encode()), dotted)
    assert (referent and str(referent.place)) == place


def test_a_file_that_is_named_like_the_library(toy):
    toy.write("lib", "x = [1]\n")
    namesake = Source("lib", "patches/lib.py", b"x = [2]\n")
    referents = Referents(Installed(), own=[namesake])
    assert not referents.are_same("x", namesake, Installed().source("lib"))
