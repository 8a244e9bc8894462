"""Which assignments are patches. The line that ends in `#!` is the site."""

import pytest

from found_sites import described, patches_in

STEP = "lib.core.Runner.step = OwnFunction"

NO_PATCHES = {
    "the project's own class": "class Mine(Runner): ...\nMine.step = mine",
    "an instance's data": "one = Runner(1)\none.size = 2",
    "a callback": "def f(other):\n    other.callback = lambda x: x",
    "a label": "Runner.step.__doc__ = 'mine'",
    "Python's own state": "import os\nos.environ['X'] = '1'\nsys.stdout = None",
    "the running program": "sys.modules['__main__'].hook = lambda: 0",
    "an object's own module": (
        "def f(one: Runner):\n    importlib.import_module(one.__class__.__module__).limit = 1"
    ),
    "an original, from a variable": "def f():\n    old = Runner.step\n    Runner.step = old",
    "a silenced line": "Runner.step = (\n    mine  # rewriter: ignore\n)",
    "code that never runs": "import typing\nif typing.TYPE_CHECKING:\n    Runner.step = mine",
}

PATCHES = {
    "a table of tuples": (
        """
        TABLE = [("lib.core", "Runner", "step", mine)]
        def apply():
            for module, cls, name, new in TABLE:
                setattr(getattr(importlib.import_module(module), cls), name, new)  #!
        """,
        [STEP],
    ),
    "a table of patch objects": (
        """
        class Patch:
            def __init__(self, holder, name, new):
                self.holder, self.name, self.new = holder, name, new
            def apply(self):
                setattr(self.holder, self.name, self.new)
        for patch in [Patch(Runner, "step", mine), Patch(Runner, "run", mine)]:
            patch.apply()  #!
        """,
        [STEP, "lib.core.Runner.run = OwnFunction"],
    ),
    "a table of dataclasses": (
        """
        import dataclasses
        @dataclasses.dataclass
        class Patch:
            holder: object
            name: str
            new: object
        for patch in (Patch(Runner, name="step", new=mine),):
            setattr(patch.holder, patch.name, patch.new)  #!
        """,
        [STEP],
    ),
    "a table of patch classes": (
        """
        class StepPatch:
            holder, name = Runner, "step"
            def new(self, batch): ...
        for patch in [StepPatch]:
            setattr(patch.holder, patch.name, patch.new)  #!
        """,
        [STEP],
    ),
    "a module in a global that is set later": (
        """
        core = None
        def load():
            global core
            import lib.core as core_module
            core = core_module
        def apply():
            core.Runner.step = mine  #!
        """,
        [STEP],
    ),
    "a module that is imported into a global": (
        """
        core = None
        def load():
            global core
            from lib import core
        def apply():
            core.Runner.step = mine  #!
        """,
        [STEP],
    ),
    "a helper with a replacement of its own": (
        """
        def apply(new=None):
            Runner.step = new or mine  #!
        apply()
        apply(lambda self: 0)  #!
        """,
        ["lib.core.Runner.step = Opaque|OwnFunction", STEP],
    ),
    "a class swap": (
        "class Fast(Runner): ...\ndef f(one: Runner):\n    one.__class__ = Fast  #!",
        ["lib.core.Runner.<instance> becomes OwnClass"],
    ),
    "a class swap on any object": (
        "class Fast(Runner): ...\ndef f(one):\n    one.__class__ = Fast  #!",
        ["lib.core.Runner.<instance> becomes OwnClass"],
    ),
    "a deletion": ("del lib.core.clip  #!", ["lib.core.clip deleted"]),
    "a class decorator": (
        """
        def extends(cls):
            for name, member in vars(cls).items():
                setattr(cls.__bases__[0], name, member)
            return cls
        @extends  #!
        class Fast(Runner):
            def step(self, batch): ...
        """,
        [STEP],
    ),
    "a function decorator": (
        """
        def on(cls):
            def put(function):
                setattr(cls, function.__name__, function)
                return function
            return put
        @on(Runner)  #!
        def step(self, batch): ...
        """,
        [STEP],
    ),
    "a closure that is called later": (
        """
        def patcher(cls):
            def apply():
                cls.step = mine  #!
            return apply
        HOOK = patcher(Runner)
        """,
        [STEP],
    ),
    "a helper that walks a model": (
        """
        def swap(model, cls, new):
            for module in model.modules():
                if isinstance(module, cls):
                    module.step = types.MethodType(new, module)
        def apply(model):
            swap(model, Runner, mine)  #!
        """,
        ["lib.core.Runner.<instance>.step = OwnFunction"],
    ),
    "names that look like markers": (
        """
        Runner.dispatched_forward = mine  #!
        Runner.preview_step = mine  #!
        Runner.app_step = mine  #!
        """,
        [
            "lib.core.Runner.dispatched_forward = OwnFunction",
            "lib.core.Runner.preview_step = OwnFunction",
            "lib.core.Runner.app_step = OwnFunction",
        ],
    ),
    "a value that is named like an original": (
        "def old_school(self): ...\nRunner.step = old_school  #!",
        [STEP],
    ),
    "swapped code": ("Runner.step.__code__ = mine.__code__  #!", [STEP]),
    "an object of unknown class": ("def f(x):\n    x.step = mine  #!", ["?.step = OwnFunction"]),
    "a module": (
        "sys.modules['lib.fast'] = types.ModuleType('x')  #!",
        ["lib.fast is Data"],
    ),
    "a function's globals": (
        "Runner.step.__globals__['clip'] = mine  #!",
        ["lib.core.Runner.step.<module>.clip = OwnFunction"],
    ),
}


@pytest.mark.parametrize("text", NO_PATCHES.values(), ids=NO_PATCHES)
def test_what_is_no_patch(text):
    assert patches_in(text) == ()


@pytest.mark.parametrize(("text", "expected"), PATCHES.values(), ids=PATCHES)
def test_patches(text, expected):
    assert list(map(described, patches_in(text))) == expected


READS = {
    "not at all": ("Runner.step = mine  #!", False),
    "only afterwards": ("Runner.step = mine  #!\nx = Runner.step", False),
    "with a default": ("old = getattr(Runner, 'step', None)\nRunner.step = mine  #!", False),
    "after the patch may have run": (
        "def f():\n    Runner.step = mine  #!\nf()\nx = Runner.step",
        False,
    ),
    "in the function": ("def f():\n    old = Runner.step\n    Runner.step = mine  #!", True),
    "above in the module": ("old = Runner.step\ndef f():\n    Runner.step = mine  #!", True),
}


@pytest.mark.parametrize(("text", "expected"), READS.values(), ids=READS)
def test_whether_the_old_value_is_read_first(text, expected):
    (patch,) = patches_in(text)
    assert patch.is_read is expected
