"""A patch or an override that the library called on the baseline, and calls no more."""

import pytest

PRELUDE = "import functools, lib.core\nfrom lib.core import Runner\n"
UNCALLED = "class Runner:\n    def step(self): ...\n    def run(self):\n        pass\n"
CALLED = UNCALLED.replace("pass", "self.step()")
PATCH = "Runner.step = lambda self: 0\n"
OVERRIDE = "class Mine(Runner):\n    def step(self): ...\n"
NOTHING_CALLS = (
    "unreached: nothing calls lib.core:Runner.step now; on the baseline, lib/core.py:4 did"
)
USERS_MAY = (
    "unknown: the library no longer calls lib.core:Runner.step, as lib/core.py:4 did on the"
    " baseline; but its users may"
)


def said_of(findings, project, *releases):
    found = findings(project, *releases)
    return [f"{said.verdict}: {said.reason}" for said in found if said.verdict != "holds"]


METHODS = {
    "it is still called": ("", CALLED, CALLED, None),
    "it never was": ("", UNCALLED, UNCALLED, None),
    "the project calls it": ("def f(r):\n    r.step()", CALLED, UNCALLED, None),
    "the project hands it on": ("def f(r):\n    return [r.step]", CALLED, UNCALLED, None),
    "an unknown object may be one": ("", CALLED, UNCALLED + "def f(r):\n    r.step()", None),
    "its name is in a table": ("", CALLED, UNCALLED + "HOOKS = ['step']", None),
    "the caller has moved": (
        "",
        CALLED,
        {
            "lib/core.py": UNCALLED,
            "lib/loop.py": "from .core import Runner\ndef f(r: Runner):\n    r.step()",
        },
        None,
    ),
    "it is documented for users": ("", CALLED, UNCALLED.replace("...", "'Steps.'"), USERS_MAY),
    "its caller was only a guess": (
        "",
        "class Runner:\n    def step(self): ...\ndef f(other):\n    other.step()",
        UNCALLED,
        USERS_MAY,
    ),
    "the caller has gone": ("", CALLED, UNCALLED, NOTHING_CALLS),
    "only a namesake is called": (
        "",
        CALLED,
        UNCALLED + CALLED.replace("Runner", "Other"),
        NOTHING_CALLS,
    ),
    "the class keeps its own": (
        "",
        CALLED,
        "class Runner:\n    def step(self): ...\n    run = step",
        "unreached: lib/core.py:3 now takes lib.core:Runner.step on import, and keeps the original",
    ),
}


@pytest.mark.parametrize("site", [PATCH, OVERRIDE], ids=["patch", "override"])
@pytest.mark.parametrize(("more", "old", "new", "said"), METHODS.values(), ids=METHODS)
def test_a_method(findings, site, more, old, new, said):
    is_listed = said and (site == PATCH or said != USERS_MAY)  # A use is listed only if broken.
    assert said_of(findings, PRELUDE + site + more, old, new) == ([said] if is_listed else [])


WRAPPERS = {
    "patch": "old = Runner.step\n@functools.wraps(Runner.step)\ndef mine(self):\n    old(self)\n"
    "Runner.step = mine",
    "override": "class Mine(Runner):\n    def step(self):\n        super().step()",
}


@pytest.mark.parametrize("project", WRAPPERS.values(), ids=WRAPPERS)
def test_calling_the_original_keeps_nothing_in_use(findings, project):
    assert said_of(findings, PRELUDE + project, CALLED, UNCALLED) == [NOTHING_CALLS]


def test_an_override_of_a_method_that_has_gone_with_its_caller(findings):
    (said,) = findings(PRELUDE + OVERRIDE, CALLED, "class Runner: ...")
    assert (said.line, said.verdict) == (4, "unreached")
    assert said.cause == "lib.core:Runner.step is no longer called"


STEP = CALLED.replace("...", "return self.size * 7 + len(self.rows)")
ADVANCE = STEP.replace("step", "advance")
FIRES = "def fire(plugin):\n    plugin.step()"
RENAMED = "lib.core:Runner.step is gone; it was renamed to lib.core:Runner.advance"
PROJECT_MAY = (
    "; the library no longer calls the override, as lib/core.py:4 did on the baseline; but the"
    " project may"
)
READ_BY_THE_PROJECT = {
    "the library never called it": ("", *(t.replace("self.step()", "0").replace("self.advance()", "0") for t in (STEP, ADVANCE)), None),
    "it overrides the caller": ("    def run(self): ...\n", STEP, ADVANCE, None),
    "it overrides the new name too": ("    def advance(self): ...\n", STEP, ADVANCE, None),
    "it has the new name as an alias": ("    advance = step\n", STEP, ADVANCE, None),
    "renamed": ("", STEP, ADVANCE, f"target-missing: {RENAMED}; on the baseline, lib/core.py:4 called the override"),
    "nothing calls the new name": ("", STEP, ADVANCE.replace("self.advance()", "0"), f"unknown: {RENAMED}{PROJECT_MAY}"),
    "gone": ("", STEP, "class Runner: ...", f"unknown: lib.core:Runner.step is gone{PROJECT_MAY}"),
}  # fmt: skip


@pytest.mark.parametrize(
    ("more", "old", "new", "said"), READ_BY_THE_PROJECT.values(), ids=READ_BY_THE_PROJECT
)
def test_a_lost_override_whose_name_the_project_reads(findings, more, old, new, said):
    assert said_of(findings, PRELUDE + OVERRIDE + more + FIRES, old, new) == (
        [said] if said else []
    )


def test_a_constant_is_read_and_not_called(findings):
    old = "RATE = 2\ndef run():\n    return RATE"
    (said,) = findings("import lib.core\nlib.core.RATE = 3", old, "RATE = 2")
    assert said.reason == "nothing reads lib.core:RATE now; on the baseline, lib/core.py:3 did"
    assert said.cause == "lib.core:RATE is no longer read"


def test_a_docstring_offers_no_private_method(findings):
    texts = (PRELUDE + OVERRIDE, CALLED, UNCALLED.replace("...", "'Steps.'"))
    (said,) = findings(*(text.replace("step", "_step") for text in texts))
    assert said.verdict == "unreached"


def test_a_caller_that_the_project_overrides_was_none(findings):
    assert findings(PRELUDE + OVERRIDE + "    def run(self): ...", CALLED, UNCALLED) == []


UNSEEN_CALLERS = {
    "Python": ("__len__", "class Runner:"),
    "a builtin base": ("keys", "class Runner(dict):"),
    "a base without source": (
        "forward",
        "from elsewhere import Module\nclass Other(Module):\n    def forward(self): ...\n"
        "class Runner(Module):",
    ),
}


@pytest.mark.parametrize(("name", "header"), UNSEEN_CALLERS.values(), ids=UNSEEN_CALLERS)
def test_a_method_that_is_called_from_outside_the_source(findings, name, header):
    old, new = (text.replace("class Runner:", header) for text in (CALLED, UNCALLED))
    texts = (text.replace("step", name) for text in (PRELUDE + PATCH + OVERRIDE, old, new))
    assert said_of(findings, *texts) == []


def test_one_release_cannot_show_it(findings):
    assert said_of(findings, PRELUDE + PATCH, UNCALLED) == []


CLIP = "def clip(): ...\n"
BY_MODULE = {"lib/core.py": CLIP, "lib/loop.py": "from . import core\ndef run():\n    core.clip()"}
BY_IMPORT = {"lib/core.py": CLIP, "lib/loop.py": "from .core import clip\ndef run():\n    clip()"}
SETS_CLIP = "import lib.core\nlib.core.clip = lambda: 0\n"
OWN_BINDING = "unreached: lib/loop.py:3 now calls lib.loop:clip, which is not patched"
BY_ORDER = (
    "unknown: lib/loop.py:3 now takes lib.core:clip on import; the patch reaches it only if"
    " lib.loop is imported afterwards"
)
IN_ONE_MODULE = CLIP + "def run():\n    clip()"
EXPORTED = USERS_MAY.replace("Runner.step", "clip").replace("py:4", "py:3")
FUNCTIONS = {
    "it is in __all__": (SETS_CLIP, IN_ONE_MODULE, CLIP + "__all__ = ['clip']", EXPORTED),
    "its package exports it": (
        SETS_CLIP,
        IN_ONE_MODULE,
        {"lib/core.py": CLIP, "lib/__init__.py": "from .core import clip"},
        EXPORTED,
    ),
    "it was imported so before": ("import lib.loop\n" + SETS_CLIP, BY_IMPORT, BY_IMPORT, None),
    "the caller's binding is patched too": (
        "import lib.loop\n" + SETS_CLIP + "if hasattr(lib.loop, 'clip'):\n    lib.loop.clip = len",
        BY_MODULE,
        BY_IMPORT,
        None,
    ),
    "the project calls it": (SETS_CLIP + "lib.core.clip()", BY_MODULE, CLIP, None),
    "the caller may be imported later": (SETS_CLIP, BY_MODULE, BY_IMPORT, BY_ORDER),
    "the caller is imported below": (SETS_CLIP + "import lib.loop", BY_MODULE, BY_IMPORT, BY_ORDER),
    "the patch imports the caller": (
        "import lib.loop\n" + SETS_CLIP,
        BY_MODULE,
        BY_IMPORT,
        OWN_BINDING,
    ),
    "the package imports the caller": (
        SETS_CLIP,
        BY_MODULE,
        BY_IMPORT | {"lib/__init__.py": "from .loop import run"},
        OWN_BINDING,
    ),
    "only a re-export is left": (
        SETS_CLIP,
        IN_ONE_MODULE,
        {"lib/core.py": "from .loop import clip, run", "lib/loop.py": IN_ONE_MODULE},
        OWN_BINDING,
    ),
    "it is put in a table": (
        SETS_CLIP,
        IN_ONE_MODULE,
        CLIP + "TABLE = {'clip_it': clip}",
        "unreached: lib/core.py:2 now takes lib.core:clip on import, and keeps the original",
    ),
    "an importing caller has gone": (
        SETS_CLIP,
        BY_IMPORT,
        CLIP,
        "unreached: nothing calls lib.core:clip now; on the baseline, lib/loop.py:3 did",
    ),
}


@pytest.mark.parametrize(("project", "old", "new", "said"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function(findings, project, old, new, said):
    assert said_of(findings, project, old, new) == ([said] if said else [])


@pytest.mark.parametrize(
    ("body", "verdicts"),
    [("super().step()", []), ("...", ["unreached"])],
    ids=["it overrode the base's", "it was the library's own"],
)
def test_a_method_that_has_gone_beside_an_unread_base(findings, body, verdicts):
    header = "from elsewhere import Base\nclass Runner(Base):"
    old = CALLED.replace("class Runner:", header).replace("...", body)
    assert [said.verdict for said in findings(PRELUDE + OVERRIDE, old, header + " ...")] == verdicts


MIXED_IN = CALLED.replace("Runner", "Mixin") + "class Base(Mixin): ...\nclass Runner(Base): ...\n"
LOST_BASES = {
    "the base has lost the method too": (
        "class Mixin: ...\nclass Base: ...\nclass Runner(Base): ...",
        NOTHING_CALLS.replace("Runner", "Mixin"),
    ),
    "the base still calls it": (
        MIXED_IN.replace("(Mixin)", ""),
        "unreached: lib.core:Base no longer derives from lib.core:Mixin; on the baseline,"
        " lib/core.py:4 called lib.core:Mixin.step",
    ),
}


@pytest.mark.parametrize(("new", "said"), LOST_BASES.values(), ids=LOST_BASES)
def test_a_class_that_has_lost_a_base(findings, new, said):
    assert said_of(findings, PRELUDE + OVERRIDE, MIXED_IN, new) == [said]


@pytest.mark.parametrize(
    ("decorator", "said"),
    [("", []), ("@memoized", [NOTHING_CALLS.replace("py:4", "py:5")])],
    ids=["a plain method", "it may be a property"],
)
def test_a_read_without_a_call_on_an_unknown_object(findings, decorator, said):
    old = (
        f"class Runner:\n    {decorator}\n    def step(self): ...\ndef f(r):\n    return r.step > 1"
    )
    assert said_of(findings, PRELUDE + OVERRIDE, old, "class Runner: ...") == said
