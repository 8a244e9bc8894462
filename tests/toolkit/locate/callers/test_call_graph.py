"""Who calls a function, and with what. In each case, `#!` and the arguments mark a call."""

import textwrap

import pytest

from rewriter.locate import Installed
from rewriter.locate.callers.call_graph import CallGraph
from rewriter.locate.callers.caller import Likelihood
from rewriter.locate.callers.method_reads import Method
from rewriter.locate.objects.surface import Surface
from rewriter.model import Target

STEP = Target("lib.core", "step")
RUNNER = Target("lib.core", "Runner")
DEFINITIONS = """\
import functools, inspect
from elsewhere import Module, checkpoint
def step(*args, **kwargs): ...
class Runner:
    def save(self, *args, **kwargs): ...
"""
MARKS = {Likelihood.ALWAYS: "**", Likelihood.SOMETIMES: "?", Likelihood.IF_ACCEPTED: "??"}


def written(toy, core, others=None):
    """Writes the library. Gives its graph, and what stands after each `#!`, by its place."""
    marks = {}
    for module, text in {"core": core, **(others or {})}.items():
        text = textwrap.dedent(text).lstrip("\n")
        toy.write(f"lib.{module}", text)
        for number, line in enumerate(text.split("\n"), 1):
            if "#!" in line:
                marks[f"lib/{module}.py:{number}"] = line.partition("#!")[2].strip()
    return CallGraph(Surface(Installed())), marks


def shown_calls(graph, called):
    """Such as "2 a **b ?c": two by position, `a` by keyword, `b` and perhaps `c` in a dict."""
    shown = {}
    for call in graph.calls(called):
        unpacked = [*call.passed.unpacked, *graph.handed_on(call)]
        words = [str(call.passed.positional), *call.passed.keywords]
        words += [MARKS[each.likelihood] + each.name for each in unpacked]
        if not call.is_sure:
            words.append("unsure")
        if call.is_tentative:
            words.append("tentative")
        shown[call.place] = " ".join(words)
    return shown


FUNCTIONS = {
    "a parameter of that name": "def run(step):\n    step(1)",
    "a variable that is bound anew": "def run():\n    f = step\n    f = len\n    f(1)",
    "a method of that name": "def run(thing):\n    thing.step(1)",
    "another key of the table": "T = {'a': step}\ndef run():\n    T['b'](1)",
    "handed to a builtin": "def run():\n    print(step, 1)",
    "under TYPE_CHECKING": "if TYPE_CHECKING:\n    step(1)",
    "only in a script": "if __name__ == '__main__':\n    step(1)",
    "directly": "def run():\n    step(1, 2, a=3)  #! 2 a",
    "through a variable": "def run(x):\n    f = x or step\n    f(1)  #! 1",
    "through a default": "def run(f=step):\n    f(a=1)  #! 0 a",
    "through a partial": "def run():\n    f = functools.partial(step, 1, a=2)\n    f(3, b=4)  #! 2 a b",
    "through a table": "T = {'a': step}\ndef run(key):\n    T[key](1)  #! 1",
    "as the default of a table": "def run(table):\n    table.get('k', step)(a=1)  #! 0 a",
    "through a loop": "def run():\n    for f in [len, step]:\n        f(1)  #! 1",
    "as a callback": "def apply(f):\n    f(1, a=2)  #! 1 a\ndef run():\n    apply(step)",
    "as a callback with its arguments": """
        def apply(f, *args, **kwargs):
            f(1, *args, **kwargs)  #! 2 a
        def run():
            apply(step, 2, a=3)
    """,
    "as a callback of another package": "def run():\n    checkpoint(step, 1, 2)  #! 2 unsure",
    "as a callback that is kept": """
        class Loop:
            def __init__(self, hook):
                self.hook = hook
            def go(self):
                self.hook(a=1)  #! 0 a
        def run():
            Loop(step).go()
    """,
    "as a function's result": "def pick():\n    return step\ndef run():\n    pick()(1)  #! 1",
    "with a dict": """
        def run(x):
            options = {"a": 1, "gone": 2}
            options.update(b=1)
            if x:
                options["c"] = 1
            options.pop("gone")
            step(**options)  #! 0 **a **b ?c
    """,
    "with a dict that a function makes": """
        def make():
            return dict(a=1)
        def run():
            step(**make())  #! 0 **a
    """,
    "with a key that is there only if it is taken": """
        def run(f):
            options = {}
            if "a" in inspect.signature(f).parameters:
                options["a"] = 1
            step(**options)  #! 0 ??a
    """,
    "with what its own caller passes": """
        def outer(kept=0, **kwargs):
            kwargs.pop("taken")
            step(**kwargs)  #! 0 **a
        def run():
            outer(a=1, kept=2, taken=3)
    """,
    "with a second try": """
        def run():
            try:
                step(1, a=2)  #! 1 a tentative
            except TypeError:
                step(1)  #! 1
    """,
    "after a look at its parameters": """
        def run():
            if "a" in inspect.signature(step).parameters:
                step(a=2)  #! 0 a tentative
    """,
    "after a look that variables keep": """
        def run():
            parameters = inspect.signature(step).parameters
            is_old = "a" not in parameters
            if not is_old:
                step(a=2)  #! 0 a tentative
    """,
    "under a test that has nothing to do with the look": """
        def run(wanted):
            parameters = inspect.signature(step).parameters
            if wanted:
                step(a=2)  #! 0 a
    """,
}


@pytest.mark.parametrize("code", FUNCTIONS.values(), ids=FUNCTIONS)
def test_calls_of_a_function(toy, code):
    graph, marks = written(toy, DEFINITIONS + textwrap.dedent(code))
    assert shown_calls(graph, STEP) == marks


METHODS = {
    "another class's": "class Other:\n    def save(self): ...\n    def go(self):\n        self.save(1)",
    "another package's": "def run():\n    checkpoint.save(1)",
    "a subclass's own": """
        class Fast(Runner):
            def save(self): ...
            def go(self):
                self.save()
    """,
    "on a new instance": "def run():\n    Runner().save(1)  #! 1",
    "on an annotated value": "def run(r: 'Runner | None'):\n    r.save(a=1)  #! 0 a",
    "on an unknown value": "def run(r):\n    r.save(1)  #! 1 unsure",
    "on the class": "def run(r):\n    Runner.save(r, 1)  #! 1",
    "in a subclass": "class Fast(Runner):\n    def go(self):\n        self.save(1)  #! 1",
    "through super": "class Fast(Runner):\n    def save(self):\n        super().save(1)  #! 1",
    "by its name": "def run(r: Runner):\n    getattr(r, 'save')(1)  #! 1",
    "on an attribute": """
        class Loop:
            def __init__(self):
                self.runner = Runner()
            def go(self):
                self.runner.save(1)  #! 1
    """,
}


@pytest.mark.parametrize("code", METHODS.values(), ids=METHODS)
def test_calls_of_a_method(toy, code):
    graph, marks = written(toy, DEFINITIONS + textwrap.dedent(code))
    assert shown_calls(graph, Method(RUNNER, "save")) == marks


MODEL = """
class Layer(Module):
    def forward(self, x, mask=None): ...
    def reset(self): ...
class Model(Module):
    def __init__(self):
        self.layers = list([Layer() for _ in range(2)])
    def forward(self, x):
        for layer in self.layers[:1]:
            layer(x, mask=1)  #! 1 mask
"""
BASES = {
    "a base without source": "from elsewhere import Module",
    "a base that hands on": """
class Module:
    def wrapped(self, *args, **kwargs):
        return self.hooked(*args, **kwargs)
    __call__: Callable = wrapped
    def hooked(self, *args, **kwargs):
        run = self.slow if self.is_traced else self.forward
        return run(*args, **kwargs)  #! 0
""",
}


@pytest.mark.parametrize("base", BASES.values(), ids=BASES)
def test_calling_an_instance_reaches_the_method_that_gets_the_arguments(toy, base):
    graph, marks = written(toy, base + MODEL)
    layer = Target("lib.core", "Layer")
    assert shown_calls(graph, Method(layer, "forward")) == marks
    assert graph.calls(Method(layer, "reset")) == []
    assert "mask" not in str(shown_calls(graph, Method(Target("lib.core", "Model"), "forward")))


def test_calls_of_a_table_s_entry(toy):
    others = {
        "user": "from lib.core import T\ndef run(key):\n    T[key](a=1)  #! 0 a\n    T['y']()"
    }
    graph, marks = written(toy, "T = {}", others)
    assert shown_calls(graph, Target.parse('lib.core:T["x"]')) == marks


def test_a_script_that_its_package_does_not_import_is_no_caller(toy):
    toy.write("lib.models.__init__", "from .used import *")
    call = "from lib import core\ndef run():\n    core.step(1)"
    toy.write("lib.models.used", call)
    toy.write("lib.models.template", call)
    graph, _ = written(toy, DEFINITIONS)
    assert [call.file for call in graph.calls(STEP)] == ["lib/models/used.py"]


LINKS = {
    "a function of its own": "def step(): ...\ndef run():\n    step()",
    "an export": "from lib.core import step\n__all__ = ['step']",
    "through the module": "from lib import core\ndef run():\n    core.step()  #! LIVE",
    "imported in the function": "def run():\n    from .core import step\n    step()  #! LIVE",
    "imported at the top": "from .core import step as s\ndef run():\n    s()  #! IMPORTED",
    "put in a table": "import lib.core\nT = [lib.core.step]  #! CAPTURED",
}


@pytest.mark.parametrize("code", LINKS.values(), ids=LINKS)
def test_how_a_reference_is_tied_to_a_name(toy, code):
    graph, marks = written(toy, DEFINITIONS, {"user": code})
    assert {each.place: each.link.name for each in graph.references(STEP)} == marks


def test_the_callers_of_a_definition_bypass_its_re_export(toy):
    core = "def step(): ...\ndef run():\n    step()  #! BYPASS"
    graph, marks = written(toy, core, {"public": "from .core import step"})
    references = graph.references(Target("lib.public", "step"))
    assert {each.place: each.link.name for each in references} == marks


DOUBTS = {
    "nothing": ("", []),
    "only itself": ("    def save(self):\n        self.save()", []),
    "an unknown receiver": ("def run(r):\n    r.save()", [False]),
    "a string": ("HOOKS = ['save']", [False]),
    "a computed name": ("def run(r, x):\n    getattr(r, f'sa{x}')()", [False]),
    "a computed name in a variable": (
        "def run(r, x):\n    n = x + 've'\n    getattr(r, n)",
        [False],
    ),
    "a computed key": ("def run(r, x):\n    r[f'sa{x}'] = 1", []),
    "a known receiver": ("def run(r: Runner):\n    r.save()", [True]),
}


@pytest.mark.parametrize(("code", "sureness"), DOUBTS.values(), ids=DOUBTS)
def test_a_method_has_no_reference_only_if_nothing_may_use_it(toy, code, sureness):
    graph, _ = written(toy, DEFINITIONS + code)
    assert [each.is_sure for each in graph.references(Method(RUNNER, "save"))] == sureness


def test_a_file_that_does_not_parse_may_use_anything_that_it_spells(toy):
    graph, _ = written(toy, DEFINITIONS, {"broken": "core.step(r.save("})
    for called in (STEP, Method(RUNNER, "save")):
        assert graph.calls(called) == []
        assert [each.is_sure for each in graph.references(called)] == [False]
