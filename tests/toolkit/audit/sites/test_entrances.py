"""The guard of a site, with all that leads to it."""

import pytest

from found_sites import patches_in, sites_of, worded

APPLY = "def apply():\n    Runner.step = mine  #!\n"
IS_OLD = "lib.__version__ < '2.0'"
GUARDS = {
    "none": (APPLY, "always"),
    "a setting": (f"{APPLY}def f(options):\n    if options.fast:\n        apply()", "always"),
    "a flag that starts as False": (
        "DONE = False\ndef f():\n    if DONE:\n        Runner.step = mine  #!",
        "always",
    ),
    "a flag that is set under the same guard": (
        """
        DONE = False
        def apply():
            global DONE
            if DONE or not hasattr(Runner, "step"):
                return
            Runner.step = mine  #!
            DONE = True
        """,
        "(setting or not has lib.core.Runner.step) and has lib.core.Runner.step",
    ),
    "a caller without the guard": (f"{APPLY}if {IS_OLD}:\n    apply()\napply()", "always"),
    "only itself calls it": (
        f"def apply():\n    Runner.step = mine  #!\n    again()\n"
        f"def again():\n    if {IS_OLD}:\n        apply()",
        "always",
    ),
    "a caller": (f"{APPLY}if {IS_OLD}:\n    apply()", "lib < 2.0"),
    "four calls up": (
        f"{APPLY}def a(): apply()\ndef b(): a()\ndef c(): b()\nif {IS_OLD}:\n    c()",
        "lib < 2.0",
    ),
    "a mention": (f"{APPLY}HOOK = apply if {IS_OLD} else None", "lib < 2.0"),
    "a def under a test": (
        f"if {IS_OLD}:\n    def f():\n        Runner.step = mine  #!",
        "lib < 2.0",
    ),
    "a class that only old releases get": (
        f"class Old:\n    def apply(self):\n        Runner.step = mine  #!\nif {IS_OLD}:\n    Old()",
        "lib < 2.0",
    ),
    "the project's own predicate": (
        """
        from packaging.version import Version
        def lib_is(wanted):
            return Version(lib.__version__) == Version(wanted)
        if lib_is("1.5"):
            Runner.step = mine  #!
        """,
        "lib == 1.5",
    ),
    "a parsed tuple": (
        """
        NUMBERS = tuple(int(part) for part in lib.__version__.split(".")[:2])
        if NUMBERS >= (1, 5):
            Runner.step = mine  #!
        """,
        "lib >= 1.5",
    ),
    "a major version alone": (
        "from packaging.version import Version\nif Version(lib.__version__) < Version('2'):\n"
        "    Runner.step = mine  #!",
        "lib < 2",
    ),
    "a constant's first digit": (
        "if not lib.RELEASE.startswith('2.'):\n    Runner.step = mine  #!",
        "lib != 2",
    ),
    "a constant that is split": (
        "if int(lib.RELEASE.split('.')[0]) < 2:\n    Runner.step = mine  #!",
        "lib < 2",
    ),
    "a skipped test": (
        f"import pytest\ndef test():\n    if {IS_OLD}:\n        pytest.skip()\n"
        "    Runner.step = mine  #!",
        "lib >= 2.0",
    ),
    "a fallback for an object that is not known": (
        "def f(x):\n    try:\n        x.new()\n    except AttributeError:\n"
        "        Runner.step = mine  #!",
        "doubt",
    ),
    "a predicate that is not followed": (
        "if lib.is_at_least('1.5'):\n    Runner.step = mine  #!",
        "doubt",
    ),
    "an early return": (
        "def f():\n    if not hasattr(Runner, 'step'):\n        return\n    Runner.step = mine  #!",
        "has lib.core.Runner.step",
    ),
    "a parameter": (
        "if 'x' in inspect.signature(Runner.step).parameters:\n    Runner.step = mine  #!",
        "lib.core.Runner.step takes x",
    ),
    "a caller's except": (
        f"{APPLY}try:\n    apply()\nexcept AttributeError:\n    pass",
        "has lib.core.Runner",
    ),
    "a caller's except for something else": (
        f"{APPLY}try:\n    apply()\nexcept OSError:\n    pass",
        "always",
    ),
}


@pytest.mark.parametrize(("text", "guard"), GUARDS.values(), ids=GUARDS)
def test_guards(text, guard):
    (patch,) = patches_in(text)
    assert worded(patch.guard) == guard


def test_a_guarded_import_guards_a_package_and_its_modules():
    files = {
        "app/__init__.py": f"import lib\nif {IS_OLD}:\n    from . import old",
        "app/old/__init__.py": "",
        "app/old/patches.py": "import lib\nfrom . import more\nlib.limit = 1",
    }
    assert [worded(patch.guard) for patch in sites_of(files).patches] == ["lib < 2.0"]


@pytest.mark.parametrize(("handler", "is_caught"), [("pass", False), ("from . import new", True)])
def test_an_except_around_an_own_import_needs_a_fallback(handler, is_caught):
    files = {
        "app/__init__.py": f"try:\n    from . import old\nexcept ImportError:\n    {handler}",
        "app/old.py": "from lib import gone",
        "app/new.py": "",
    }
    assert [use.is_caught for use in sites_of(files).uses] == [is_caught]
