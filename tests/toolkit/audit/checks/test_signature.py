"""A replacement or an override that cannot take what the library calls it with."""

import pytest

PRELUDE = "import functools, types, lib, lib.core\nfrom lib.core import Runner\n"


def runner(parameters, call, more=""):
    """A library whose `Runner.run` calls `Runner.step` on line 4."""
    return f"""\
class Runner:
    def step(self, {parameters}): ...
    def run(self):
        self.step({call})
{more}"""


def said_of(findings, project, *releases, **options):
    """The verdict of each site that does not hold, with the first clause of its reason."""
    found = findings(PRELUDE + project, *releases, **options)
    return [f"{s.verdict}: {s.reason.split('; ')[0]}" for s in found if s.verdict != "holds"]


def patch(parameters, body="..."):
    return f"def mine(self, {parameters}):\n    {body}\nRunner.step = mine\n"


def override(parameters, body="...", more=""):
    return f"class Mine(Runner):\n    def step(self, {parameters}):\n        {body}\n{more}"


SCALED = runner("batch, scale=1", "1, scale=2")
BY_KEYWORD = runner("batch, scale", "1, scale=2")
LACKS_SCALE = "signature: mine lacks `scale`, which lib/core.py:4 passes"
REPLACES_RUN = "Runner.run = lambda self: self.step()\n"
ONE_RELEASE = {
    "a hook that another package wraps around the original": (
        "import other\ndef hook(): ...\nRunner.step = other.wrap(hook, Runner.step)",
        SCALED,
        None,
    ),
    "a parameter that nobody passes": (patch("batch"), runner("batch, scale=1", "1"), None),
    "another name for a positional": (patch("items, scale=1"), SCALED, None),
    "stars": (patch("*args, **kwargs"), SCALED, None),
    "keyword-only, and passed by keyword": (patch("batch, *, scale"), BY_KEYWORD, None),
    "all callers are replaced too": (patch("") + REPLACES_RUN, BY_KEYWORD, None),
    "a swapped class overrides the caller": (
        patch("") + "class Fast(Runner):\n    def run(self): ...\nlib.core.Runner = Fast",
        BY_KEYWORD,
        None,
    ),
    "the project passes the extra one": (
        patch("batch, extra") + "def f(r):\n    r.step(1, 2)",
        "class Runner:\n    def step(self, batch): ...",
        None,
    ),
    "a key that is there only sometimes": (
        patch("batch"),
        runner("batch, scale=1", "1, **({'scale': 2} if self.fast else {})"),
        None,
    ),
    "a decorator supplies the argument": (
        patch("batch"),
        "from elsewhere import inject\n"
        + runner("context, batch", "1").replace("    def step", "    @inject\n    def step"),
        None,
    ),
    "the object may be of a subclass": (
        "def f(r: Runner):\n    r.step = types.MethodType(lambda self: 0, r)",
        SCALED + "class Other(Runner):\n    def step(self): ...",
        None,
    ),
    "one of two replacements fits": (
        "import os\nRunner.step = (lambda s: 0) if os.getenv('A') else (lambda s, b, scale: 0)",
        SCALED,
        None,
    ),
    "a keyword that is passed": (patch("batch"), SCALED, LACKS_SCALE),
    "the replaced caller still runs": (
        patch("batch") + "old = Runner.run\nRunner.run = lambda self: old(self)",
        SCALED,
        LACKS_SCALE,
    ),
    "the caller is replaced on other releases": (
        patch("batch") + f"if lib.__version__ < '0.5':\n    {REPLACES_RUN}",
        SCALED,
        LACKS_SCALE,
    ),
    "a key of a dict": (patch("batch"), runner("batch, scale=1", "1, **{'scale': 2}"), LACKS_SCALE),
    "keyword-only, and passed by position": (
        patch("batch, *, scale"),
        runner("batch, scale", "1, 2"),
        LACKS_SCALE,
    ),
    "a required one": (
        patch("batch"),
        BY_KEYWORD,
        "signature: mine lacks `scale`, which the original requires",
    ),
    "one that upstream lacks": (
        patch("batch, scale, mode"),
        SCALED,
        "signature: mine requires `mode`, which no caller passes",
    ),
    "a default that is relied on": (
        patch("batch, scale"),
        runner("batch, scale=1", "1"),
        "signature: mine cannot take the call at lib/core.py:4, which has nothing for `scale`",
    ),
    "another order": (
        patch("scale, batch=0"),
        SCALED,
        "signature: mine cannot take the call at lib/core.py:4, which gives `scale` two values",
    ),
    "on each instance of a class": (
        "def mine(self, batch): ...\ndef f(model):\n    for r in model.parts():\n"
        "        if isinstance(r, Runner):\n            r.step = types.MethodType(mine, r)",
        SCALED,
        LACKS_SCALE,
    ),
    "borrowed from the library": (
        "Runner.step = lib.core.mine",
        SCALED + "def mine(self, batch): ...",
        LACKS_SCALE,
    ),
    "a table's entry": (
        "def mine(batch): ...\nlib.core.TABLE['mine'] = mine",
        "class Runner: ...\nTABLE = {}\ndef run(key):\n    TABLE[key](1, scale=2)",
        LACKS_SCALE,
    ),
    "a class": (
        "class mine:\n    def __init__(self): ...\nlib.core.Runner = mine",
        "class Runner:\n    def __init__(self, scale=1): ...\ndef run():\n    Runner(scale=2)",
        LACKS_SCALE,
    ),
}


@pytest.mark.parametrize(("project", "release", "said"), ONE_RELEASE.values(), ids=ONE_RELEASE)
def test_on_one_release(findings, project, release, said):
    assert said_of(findings, project, release) == ([said] if said else [])


def test_a_replacement_is_read_in_another_package(findings, toy):
    toy.write("zoo", "def mine(self, batch): ...")
    assert said_of(findings, "import zoo\nRunner.step = zoo.mine", SCALED) == [LACKS_SCALE]


PLAIN = runner("batch", "1")
PAST = runner("x, past=None, **kwargs", "1, past=2")
CACHE = runner("x, cache=None, **kwargs", "1, cache=2")
GETS_NO_PAST = "signature: NAME gets no `past`, since lib/core.py:4 now passes that as `cache`"
TAKES_PAST = "x, past=None, **kwargs"
RARELY = "    def rarely(self):\n        self.step(1, scale=2)"
BIASED = runner("batch, bias=0", "1, 5")
TAKES_BIAS = "signature: NAME takes `bias`, which lib/core.py:4 passes by position, for `extra`"
LOOKS_FOR_PAST = (
    "signature: NAME looks for `past` in its keywords, but lib/core.py:4 now passes `cache`"
)
UPGRADES = {
    "a new parameter that nobody passes": ("batch", "...", PLAIN, runner("batch, a=1", "1"), None),
    "a new keyword lands in its **kwargs": ("batch, **kwargs", "...", PLAIN, SCALED, None),
    "renamed, and passed by position": (
        TAKES_PAST,
        "print(past)",
        runner(TAKES_PAST, "1, 2"),
        runner("x, cache=None, **kwargs", "1, 2"),
        None,
    ),
    "renamed, and never read": (TAKES_PAST, "...", PAST, CACHE, None),
    "renamed, and both are read": (TAKES_PAST, "past or kwargs.get('cache')", PAST, CACHE, None),
    "a key that came by position": (
        "*args, **kw",
        "kw.get('past')",
        runner(TAKES_PAST, "1, 2"),
        CACHE,
        None,
    ),
    "both keys are read": ("x, **kw", "kw.get('past') or kw.get('cache')", PAST, CACHE, None),
    "a key of another dict": ("x, **kw", "x.get('past')", PAST, CACHE, None),
    "a renamed key": ("x, **kw", "kw['past']", PAST, CACHE, LOOKS_FOR_PAST),
    "a renamed key beside *args": ("*args, **kw", "kw.get('past')", PAST, CACHE, LOOKS_FOR_PAST),
    "a renamed key is tested for": ("x, **kw", "'past' in kw", PAST, CACHE, LOOKS_FOR_PAST),
    "a new positional lands in *rest": ("batch, *rest", "print(rest)", PLAIN, BIASED, None),
    "it has the new positional": ("batch, bias=0", "print(bias)", PLAIN, BIASED, None),
    "it ignores the new positional": ("batch, _unused=0", "...", PLAIN, BIASED, None),
    "it has its own name for it": ("batch, b=0", "batch.f(bias=b)", PLAIN, BIASED, None),
    "nobody passes it": (
        "batch, extra=9",
        "print(extra)",
        PLAIN,
        runner("batch, bias=0", "1"),
        None,
    ),
    "a new positional lands in one of its own": (
        "batch, extra=9",
        "print(extra)",
        PLAIN,
        BIASED,
        TAKES_BIAS,
    ),
    "a new argument": ("batch", "...", PLAIN, SCALED, LACKS_SCALE.replace("mine", "NAME")),
    "an old parameter that is now passed": (
        "batch",
        "...",
        runner("batch, scale=1", "1"),
        SCALED,
        LACKS_SCALE.replace("mine", "NAME"),
    ),
    "a new key that is there only sometimes": (
        "batch",
        "...",
        PLAIN,
        runner("batch, scale=1", "1, **({'scale': 2} if self.fast else {})"),
        LACKS_SCALE.replace("mine", "NAME"),
    ),
    "a second flaw, in another function": (
        "batch",
        "...",
        runner("batch, scale=1", "1", RARELY),
        runner("batch, scale=1, mode=0", "1, mode=3", RARELY),
        "signature: NAME lacks `mode`, which lib/core.py:4 passes",
    ),
    "an argument that is no longer passed": (
        "batch, scale",
        "...",
        BY_KEYWORD,
        PLAIN,
        "signature: NAME requires `scale`, which no caller passes",
    ),
    "renamed, and swallowed": (TAKES_PAST, "print(past)", PAST, CACHE, GETS_NO_PAST),
    "renamed, and handed on twice": (
        TAKES_PAST,
        "x(past=past, **kwargs)",
        PAST,
        CACHE,
        GETS_NO_PAST,
    ),
    "renamed in a dict, and swallowed": (
        TAKES_PAST,
        "print(past)",
        runner(TAKES_PAST, "1, **{'past': 2}"),
        runner("x, cache=None, **kwargs", "1, **{'cache': 2}"),
        GETS_NO_PAST,
    ),
    "renamed only in the call": (
        TAKES_PAST,
        "print(past)",
        runner("x, **kwargs", "1, past=2"),
        runner("x, **kwargs", "1, cache=2"),
        GETS_NO_PAST,
    ),
    "a parameter is put in the middle": (
        "x, mask=None, past=None",
        "...",
        runner("x, mask=None, past=None", "1, 2"),
        runner("x, scale=1, mask=None, past=None", "1, 2, 3"),
        "signature: NAME takes `scale`, which lib/core.py:4 passes by position, for `mask`",
    ),
}


@pytest.mark.parametrize(("site", "name"), [(patch, "mine"), (override, "step")])
@pytest.mark.parametrize(
    ("parameters", "body", "old", "new", "said"), UPGRADES.values(), ids=UPGRADES
)
def test_after_an_upgrade(findings, site, name, parameters, body, old, new, said):
    expected = [said.replace("NAME", name)] if said else []
    assert said_of(findings, site(parameters, body), old, new) == expected


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("super().step(batch, extra)", []),
        ("super().step(batch) + extra", [TAKES_BIAS.replace("NAME", "step")]),
    ],
    ids=["it hands it on in its place", "it keeps it"],
)
def test_a_new_positional_in_a_wrapper(findings, body, said):
    found = findings(PRELUDE + override("batch, extra=9", body), PLAIN, BIASED)
    assert [f"{each.verdict}: {each.reason.split('; ')[0]}" for each in found] == said


def test_a_call_that_failed_on_the_baseline_gets_no_alarm_for_a_second_flaw(findings):
    new = runner("batch, scale=1, mode=0", "1, scale=2, mode=3")
    found = findings(PRELUDE + patch("batch") + override("batch"), SCALED, new)
    assert [said.verdict for said in found] == ["unknown"]


def test_what_was_wrong_on_the_baseline_too_is_no_alarm(findings):
    (said,) = findings(PRELUDE + patch("batch"), SCALED, SCALED)
    assert (said.verdict, said.cause) == ("unknown", None)
    assert said.reason == (
        "mine lacks `scale`, which lib/core.py:4 passes; upstream has step(batch, scale=...) at"
        " lib/core.py:2; but that was so on the baseline too"
    )
    assert findings(PRELUDE + override("batch"), SCALED, SCALED) == []


def test_a_baseline_on_which_the_patch_is_not_made_excuses_nothing(findings):
    project = "def mine(self, batch): ...\nif lib.__version__ >= '2':\n    Runner.step = mine"
    assert said_of(findings, project, SCALED, SCALED) == [LACKS_SCALE]


def test_a_patch_and_an_override_share_their_cause(findings):
    found = findings(PRELUDE + patch("batch") + override("batch"), PLAIN, SCALED)
    assert [said.cause for said in found] == ["lib.core:Runner.step gained `scale`"] * 2


def hook(call):
    return f"class Runner:\n    size = 1\n    def run(self):\n        self.step({call})"


def made(call):
    return f"class Runner:\n    def step(self, batch, scale=1): ...\ndef f():\n    Runner().step({call})"


def holder(base, method):
    """Two releases, in which a method of `Holder` calls `step` on a part, on line 4."""
    text = f"""\
class Runner:
    def step(self, batch, scale=1): ...
class Holder({base}):
    def {method}(self): self.part.step(1, scale=2)
"""
    return text.replace(", scale=1", "").replace(", scale=2", ""), text


OWN_HOLDER = "class Own(lib.core.Holder):\n    def run(self):\n        "
FACTORY = "class Runner:\n    @classmethod\n    def load(cls):\n        cls(1)\n"
FACTORY += "    def __init__(self, size=0, scale=1): ...\n"
CONSTRUCTOR = "class Mine(Runner):\n    def __init__(self, size): ..."
LACKS = LACKS_SCALE.replace("mine", "step")
OVERRIDES = {
    "only users call it": (
        override("batch"),
        "class Runner:\n    def step(self, batch): ...",
        "class Runner:\n    def step(self, batch, scale): ...",
        None,
    ),
    "the caller is overridden too": (
        override("batch", more="    def run(self):\n        self.step(1)"),
        PLAIN,
        BY_KEYWORD,
        None,
    ),
    "the library makes its own instance": (override("batch"), made("1"), made("1, scale=2"), None),
    "a new factory cannot make it": (
        CONSTRUCTOR,
        FACTORY,
        FACTORY + "    @classmethod\n    def empty(cls):\n        cls()",
        None,
    ),
    "no factory can make it": (
        CONSTRUCTOR,
        FACTORY,
        FACTORY.replace("cls(1)", "cls(1, scale=2)"),
        LACKS_SCALE.replace("mine", "__init__"),
    ),
    "the class is swapped in": (
        override("batch", more="lib.core.Runner = Mine"),
        made("1"),
        made("1, scale=2"),
        LACKS,
    ),
    "the overridden caller still runs": (
        override("batch", more="    def run(self):\n        super().run()"),
        PLAIN,
        SCALED,
        LACKS,
    ),
    "a hook that the base does not define": (
        override("batch"),
        hook("1"),
        hook("1, scale=2"),
        LACKS,
    ),
    "a new feature has the same name": (override("batch"), "class Runner: ...", SCALED, None),
    "another class calls the new namesake": (
        override("batch"),
        "class Runner: ...\nclass Loop:\n    def run(self, r: Runner): ...",
        "class Runner:\n    def step(self, batch, scale): ...\n"
        "class Loop:\n    def run(self, r: Runner):\n        r.step(1, scale=2)",
        None,
    ),
    "an older method calls the new namesake": (
        override("batch"),
        "class Runner:\n    def run(self): ...",
        SCALED,
        LACKS,
    ),
    "a sibling hands its call on to a part": (override("batch"), *holder("Runner", "step"), None),
    "a sibling's other method calls a part": (override("batch"), *holder("Runner", "run"), LACKS),
    "an unrelated class hands its call on": (override("batch"), *holder("object", "step"), LACKS),
    "another class's caller is overridden": (
        override("batch", more=OWN_HOLDER + "..."),
        *holder("object", "run"),
        None,
    ),
    "another class's caller is wrapped": (
        override("batch", more=OWN_HOLDER + "super().run()"),
        *holder("object", "run"),
        LACKS,
    ),
    "only a sibling overrides the caller": (
        override("batch", more="class Other(Runner):\n    def run(self): ..."),
        PLAIN,
        SCALED,
        LACKS,
    ),
}


@pytest.mark.parametrize(("project", "old", "new", "said"), OVERRIDES.values(), ids=OVERRIDES)
def test_overrides(findings, project, old, new, said):
    assert said_of(findings, project, old, new) == ([said] if said else [])


def test_a_renamed_keyword_that_comes_through_a_registry(findings):
    old = "class Runner: ...\nTABLE = {}\ndef run(key):\n    TABLE[key](1, past=2)"
    project = "def mine(x, past=None, **kwargs):\n    return past\nlib.core.TABLE['k'] = mine"
    found = said_of(findings, project, old, old.replace("past", "cache"))
    assert found == [GETS_NO_PAST.replace("NAME", "mine")]


@pytest.mark.parametrize(
    ("name", "lines"), [("cache", []), ("past", [7, 8])], ids=["it gets it", "it lacks it too"]
)
def test_a_replaced_caller_that_keeps_the_old_keyword(findings, name, lines):
    old = """
        class Runner:
            def step(self, past=None, **kwargs):
                print(past)
            def run(self, past=None, **kwargs):
                self.step(past=past)
        def main():
            Runner().run(past=1)
    """
    project = f"""
        from lib.core import Runner
        def step(self, past=None):
            print(past)
        def run(self, {name}=None, **kwargs):
            self.step(past={name})

        Runner.step = step
        Runner.run = run
    """
    new = old.replace("past", "cache").replace(
        "    def run", "    @renamed('past', 'cache')\n            def run"
    )
    found = findings(project, old, new)
    assert [said.line for said in found if said.verdict == "signature"] == lines


def test_a_new_key_that_comes_through_a_call_of_the_instance(findings):
    old = """
        from elsewhere import Module
        class Generating:
            def generate(self):
                self(**self.inputs())
        class Runner(Module, Generating):
            def inputs(self):
                return {"x": 1}
            def forward(self, x): ...
        class Other(Module):
            def forward(self): ...
    """
    new = old.replace('"x": 1', '"x": 1, "scale": 2').replace("self, x", "self, x, scale=1")
    project = "def mine(self, x): ...\nRunner.forward = mine"
    assert said_of(findings, project, old, new) == [LACKS_SCALE]


HELPED = """
class Runner:
    def step(self, scale=1): ...
    def _help(self):
        self.step(ARGUMENTS)
    def run(self):
        self._help()
"""
OWN_RUN = "    def run(self): ...\n"
WAYS_TO_A_CALL = {
    "only an overridden method leads to it": (override("", more=OWN_RUN), "", False),
    "only a patched method does": (patch("") + REPLACES_RUN, "", False),
    "the project's base overrides that": (
        f"class Base(Runner):\n{OWN_RUN}" + override("").replace("(Runner)", "(Base)"),
        "",
        False,
    ),
    "the method is not overridden": (override(""), "", True),
    "another method leads to it too": (
        override("", more=OWN_RUN),
        "    def other(self):\n        self._help()",
        True,
    ),
    "the project calls the helper": (
        override("", more=OWN_RUN.replace("...", "self._help()")),
        "",
        True,
    ),
}


@pytest.mark.parametrize(
    ("project", "more", "is_broken"), WAYS_TO_A_CALL.values(), ids=WAYS_TO_A_CALL
)
def test_a_call_in_a_private_helper(findings, project, more, is_broken):
    old, new = (HELPED.replace("ARGUMENTS", each) + more for each in ("", "scale=2"))
    said = findings(PRELUDE + project, old, new)
    assert any(each.verdict == "signature" for each in said) == is_broken


def test_a_helper_that_the_library_s_own_subclass_has_left_behind(findings):
    heir = "class Runner(Base):\n    def run(self): ...\n"
    base = HELPED.replace("Runner", "Base")
    old, new = (base.replace("ARGUMENTS", each) + heir for each in ("", "scale=2"))
    assert said_of(findings, override(""), old, new) == []


@pytest.mark.parametrize(
    ("statement", "verdicts"),
    [("Other.__init__(self)", []), ("Runner.__init__(self)", ["signature"])],
    ids=["nothing shows its ancestor", "it initializes its ancestor"],
)
def test_a_base_whose_package_is_not_at_hand(findings, statement, verdicts):
    initializer = f"    def __init__(self):\n        {statement}"
    project = "from elsewhere import Other\n" + override("batch", more=initializer)
    found = findings(PRELUDE + project.replace("(Runner)", "(Other)"), runner("batch", "1"), SCALED)
    assert [said.verdict for said in found] == verdicts


def test_an_override_that_could_take_no_call_on_the_baseline(findings):
    old, new = runner("batch", "*self.batch"), runner("batch, scale", "*self.batch")
    assert said_of(findings, override(""), old, new) == []
