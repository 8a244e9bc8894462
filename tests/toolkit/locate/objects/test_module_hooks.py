"""Whether a name is gone from a module that has gained a `__getattr__`."""

import pytest

from text_library import pair_of, target

FACTORY = """
import sys
MOVED = {"lib.core:moved": 1, "lib.other:f": 2}
REMOVED = {"lib.core:removed"}
def make(module):
    "A docstring."
    import warnings
    def hook(name):
        path = f"{module}:{name}"
        if path in MOVED.keys():
            return load(path)
        if path in REMOVED:
            raise ImportError(path)
        names: dict = sys.modules[module].__dict__
        if name in names:
            return names[name]
        raise AttributeError(name)
    return hook
"""
GIVEN_A_TABLE = """
def make(module, table):
    def hook(name):
        if name in table:
            return table[name]
        raise AttributeError(name)
    return hook
"""
MADE = "__getattr__ = make(__name__)"
HANDING_ON = """
fallback = make(__name__)
LAZY = {"lazy": "lib.other"}
def __getattr__(name):
    home = LAZY.get(name)
    if home is None:
        return fallback(name)
    return load(home, name)
"""
TRYING = """
LAZY = {"lazy": 1}
def __getattr__(name):
    try:
        return LAZY[name]
    except KeyError:
        raise AttributeError(name)
"""
SHARED = "def hook(name):\n    if name == 'lazy':\n        return 1\n    raise AttributeError(name)"
BY_A_LOOP = FACTORY.replace('{"lib.core:moved": 1, ', '{f"lib.core:{x}": 1 for x in NAMES}  # ')
REFUSAL = "raise AttributeError(name)"


def library(core, hooks=FACTORY):
    return {"lib.core": f"from lib.hooks import make\n{core}", "lib.hooks": hooks}


MAY_GIVE_IT = {
    "it is listed": library(MADE, FACTORY.replace("core:moved", "core:f")),
    "it is listed in the argument": library("__getattr__ = make(__name__, {'f': 1})", GIVEN_A_TABLE),
    "it is listed before the fallback": library(HANDING_ON.replace('"lazy"', '"f"')),
    "it is listed only for the fallback": library(HANDING_ON, FACTORY.replace("core:moved", "core:f")),
    "the hook ends in a default": library(MADE, FACTORY.replace(REFUSAL, "return load(name)")),
    "it runs off its end": library(MADE, FACTORY.replace(REFUSAL, "pass")),
    "the fallback ends in a default": library(HANDING_ON, FACTORY.replace(REFUSAL, "return 1")),
    "the handler has a default": library(TRYING.replace(REFUSAL, "return 1")),
    "the handler goes on": library(TRYING.replace(REFUSAL, "pass\n    return load(name)")),
    "the lookup has a default": library(HANDING_ON.replace("get(name)", "get(name, 'lib.old')")),
    "the table is filled later": library(MADE, FACTORY + "def add(key):\n    MOVED[key] = 1"),
    "the table is computed": library("__getattr__ = make(__name__, scan())", GIVEN_A_TABLE),
    "a loop lists it": library(MADE, "NAMES = ('a', 'f')" + BY_A_LOOP),
    "a loop goes over what is computed": library(MADE, "NAMES = scan()" + BY_A_LOOP),
    "a loop computes its keys": library(MADE, "NAMES = ('F',)" + BY_A_LOOP.replace("{x}", "{x.lower()}")),
    "the table is empty": library("__getattr__ = make(__name__, {})", GIVEN_A_TABLE),
    "the given table is filled later": library("T = {'a': 1}\n__getattr__ = make(__name__, T)\nT.update(scan())", GIVEN_A_TABLE),
    "an imported table is filled": library("from lib.hooks import T\nT.update(scan())\n__getattr__ = make(__name__, T)", GIVEN_A_TABLE + "T = {'a': 1}"),
    "the factory fills the table": library("__getattr__ = make(__name__, {'a': 1})", GIVEN_A_TABLE.replace("    def hook", "    fill(table)\n    def hook")),
    "the name is changed first": library(MADE, FACTORY.replace("        path =", "        name = name.upper()\n        path =")),
    "the key is another": library(MADE, FACTORY.replace("{module}:{name}", "{module}:{name}_v1")),
    "it is given another module": library("__getattr__ = make('lib.old')"),
    "it reads its own module's globals": library(MADE, FACTORY.replace("sys.modules[module].__dict__", "globals()")),
    "the hook is decorated": library(MADE, FACTORY.replace("    def hook", "    @lenient\n    def hook")),
    "the factory is decorated": library(MADE, FACTORY.replace("def make", "@lenient\ndef make")),
    "the factory is another package's": {"lib.core": f"from elsewhere import make\n{MADE}"},
    "the factory is one of two": library(f"if old():\n    from elsewhere import make\n{MADE}"),
    "the hook calls itself": library("def __getattr__(name):\n    return __getattr__(name)"),
}  # fmt: skip
CANNOT = {
    "a factory's hook": library(MADE),
    "the factory is read from its module": library("from lib import hooks\n__getattr__ = hooks.make(module=__name__)"),
    "it is given a table": library("T = {'a': 1}\n__getattr__ = make(__name__, T)", GIVEN_A_TABLE),
    "it hands on to such a hook": library(HANDING_ON),
    "a loop makes its table": library(MADE, "NAMES = ('a', 'b')" + BY_A_LOOP),
    "it tries a table": library(TRYING),
    "it is imported": library("from lib.hooks import hook as __getattr__", SHARED + FACTORY),
    "it is refused by name": library(MADE, FACTORY.replace("core:removed", "core:f")),
}  # fmt: skip


@pytest.mark.parametrize("new", MAY_GIVE_IT.values(), ids=MAY_GIVE_IT)
def test_a_new_hook_that_may_give_the_name(new):
    assert pair_of("def f(): ...", new).gone(target("lib.core:f")) is None


@pytest.mark.parametrize("new", CANNOT.values(), ids=CANNOT)
def test_a_new_hook_that_cannot(new):
    assert pair_of("def f(): ...", new).gone(target("lib.core:f")).cause == "lib.core:f is gone"
