"""What is a patch, and the verdict on it. In each case, the line that ends in `#!` is the site."""

import pytest

CORE = """
from lib.base import Base, LIMIT
from elsewhere import Foreign

BACKENDS = {"eager": len}
def tagged(cls):
    return cls

def clip(x, floor=0):
    return max(x, floor)

@tagged
class Runner(Base):
    def __init__(self, size):
        self.size = size
    def step(self, batch, scale=1, unused=None):
        if batch:
            total = sum(batch)
        hook = getattr(self, "on_step", None)
        return clip(total, floor=1)
    def run(self):
        return self.step([], scale=2)
    @staticmethod
    def plain(x): ...

class Mixed(Foreign): ...

config = Runner(1)
def make():
    return Runner(2)
"""
LAZY = """
import sys, typing
__version__ = "2.0"
if typing.TYPE_CHECKING:
    from .core import *
else:
    sys.modules[__name__] = Lazy()
"""
PRELUDE = """\
import functools, importlib, inspect, sys, textwrap, types
import lib.core
from lib.core import Runner
from packaging.version import Version
def good(self, batch, scale=1): ...
def narrow(self, batch): ...
"""
HELPERS = """
def put(owner, name, new):
    setattr(owner, name, new)
def careful(owner, name, new):
    if hasattr(owner, name):
        put(owner, name, new)
def narrow(self, batch): ...
class Mixin:
    def step(self, batch): ...
"""
EXEC = "\nexec(source, globals())\nRunner.step = step  #!"
SOURCE = "source = textwrap.dedent(inspect.getsource(Runner.step))\n"


@pytest.fixture(autouse=True)
def _library(toy):
    toy.write("lib.core", CORE)
    toy.write("lib.base", "LIMIT = 1\nclass Base:\n    def save(self, path): ...\nraise SystemExit")
    toy.write("lib.__init__", LAZY)
    toy.release("lib", "2.0", "lib/__init__.py")


def judged(audit, source):
    source = PRELUDE + source
    found = audit({"app/__init__.py": "", "app/helpers.py": HELPERS, "app/patches.py": source}).out
    lines = [number for number, line in enumerate(source.split("\n"), 1) if line.endswith("#!")]
    assert sorted({(row["path"], row["line"]) for row in found}) == [
        ("app/patches.py", n) for n in lines
    ]
    return found


IDIOMS = [
    "Runner.NAME = NEW  #!",
    "def f():\n    from lib import core as c\n    c.Runner.NAME = NEW  #!",
    "import lib.core as m\ncls = m.Runner\ncls.NAME = NEW  #!",
    "lib.Runner.NAME = NEW  #!",
    "setattr(getattr(lib.core, 'Runner'), 'NAME', NEW)  #!",
    "for name in ['core']:\n    importlib.import_module(f'lib.{name}').Runner.NAME = NEW  #!",
    "sys.modules['lib.core'].Runner.NAME = NEW  #!",
    "sys.modules[Runner.__module__].Runner.NAME = NEW  #!",
    "for cls, (name, new) in {Runner: ('NAME', NEW)}.items():\n    setattr(cls, name, new)  #!",
    "from .helpers import put\ndef f():\n    put(Runner, 'NAME', NEW)  #!",
    "def find():\n    import lib.core\n    return lib.core.Runner\nfind().NAME = NEW  #!",
    "def made():\n    return NEW\nRunner.NAME = made()  #!",
    "class Patcher:\n    def apply(self):\n        Runner.NAME = functools.wraps(len)(NEW)  #!",
    "one = Runner(1)\none.NAME = types.MethodType(NEW, one)  #!",
    "from unittest import mock\nwith mock.patch('lib.core.Runner.NAME', NEW):  #!\n    pass",
    "exec('Runner.NAME = NEW')  #!",
    "def f(cfg):\n    if cfg.fast:\n        Runner.NAME = NEW  #!",
]


@pytest.mark.parametrize("idiom", IDIOMS)
@pytest.mark.parametrize(
    ("name", "new", "verdict"),
    [
        ("step", "good", "holds"),
        ("step", "narrow", "signature"),
        ("stepp", "good", "target-missing"),
    ],
)
def test_each_idiom_is_followed(audit, idiom, name, new, verdict):
    (row,) = judged(audit, idiom.replace("NAME", name).replace("NEW", new))
    assert (row["target"], row["verdict"], row["release"]) == (
        f"lib.core:Runner.{name}",
        verdict,
        "lib==2.0",
    )


@pytest.mark.parametrize(
    "source",
    [
        "class Mine(Runner): ...\nMine.step = narrow",
        "from . import helpers\nhelpers.narrow = good",
        "class Mine:\n    def __init__(self):\n        self.step = types.MethodType(good, self)",
        "one = Runner(1)\none.size = 2",
        "lib.core.config.size = 2",
        "lib.core.make().size = 2",
        "def f(model: Runner, other):\n    model.size = other.size = 2\n    other.callback = lambda x: x",
        "import os\nos.environ['X'] = '1'\nsys.path.append('.')",
        "Runner._original_step = Runner.step\nRunner._is_patched = True",
        "def undo(original):\n    Runner.step = original",
        "Runner.stepp = good  # rewriter: ignore",
        "Runner.stepp = (\n    good  # noqa  #Rewriter:ignore\n)",
    ],
)
def test_what_is_no_patch(audit, source):
    assert judged(audit, source) == []


@pytest.mark.parametrize(
    ("source", "verdict", "reason"),
    [
        ("lib.core.Gone.step = good  #!", "target-missing", "lib.core has no Gone"),
        (
            SOURCE + "source = source.replace('no such text', 'x').replace('def step', 'def new')\n"
            "exec(source, vars(lib.core))\nRunner.step = lib.core.new  #!",
            "anchor-missing",
            "no such text",
        ),
        ("lib.Gone.step = good  #!", "target-missing", "lib has no Gone"),
        ("from lib.cord import X\nX.step = good  #!", "target-missing", "the nearest there: core"),
        ("lib.core.Base = 1  #!\nlib.core.LIMIT = 2  #!", "holds", ""),
        ("lib.core.LIMITS = 2  #!", "target-missing", "has no LIMITS"),
        ("lib.core.clip = lib.core.gone  #!", "target-missing", "has no gone"),
        (
            "old = Runner.gone\nRunner.gone = lambda self: old(self)  #!",
            "target-missing",
            "has no gone",
        ),
        (
            "lib.core.BACKENDS['mine'] = good  #!\nlib.core.BACKENDS.update(a=good)  #!",
            "holds",
            "adds the entry",
        ),
        ("lib.core.TABLE['mine'] = good  #!", "target-missing", "has no TABLE"),
        ("Runner.save = lambda self, where: 0  #!", "holds", ""),
        (
            "Runner.save = lambda self: 0  #!",
            "signature",
            "lacks `path`, which the original requires",
        ),
        ("Runner.save = lambda self, path, mode: 0  #!", "signature", "requires `mode`"),
        ("Runner.plain = staticmethod(lambda x: 0)  #!", "holds", ""),
        ("Runner.step = lambda self, batch, **options: 0  #!", "holds", ""),
        (
            "Runner.step = lambda self, batch, factor=1: 0  #!",
            "signature",
            "lacks `scale`, which lib/core.py:21 passes",
        ),
        ("lib.core.clip = functools.partial(lambda a, x, floor=0: 0, 1)  #!", "holds", ""),
        ("lib.core.clip = lambda x: 0  #!", "signature", "lacks `floor`"),
        ("from .helpers import Mixin\nRunner.step = Mixin.step  #!", "signature", "lacks `scale`"),
        (
            "class Fast:\n    def __init__(self): ...\nlib.core.Runner = Fast  #!",
            "signature",
            "lacks `size`",
        ),
        ("class Fast(Runner): ...\nlib.core.Runner = Fast  #!", "holds", ""),
        ("Runner.cool = good  #!\ndef f(runner):\n    runner.cool()", "holds", "the project uses"),
        ("if not hasattr(Runner, 'cool'):\n    Runner.cool = good  #!", "holds", "adds a name"),
        ("from lib.base import Base\nlib.core.OldBase = Base  #!", "holds", "another name"),
        (
            "lib.core.extra = good  #!\ndef f():\n    try:\n        from lib.core import extra\n    except ImportError: ...",
            "holds",
            "uses",
        ),
        (
            "from unittest import mock\nmock.patch.object(Runner, 'cool', good, create=True)  #!",
            "holds",
            "adds",
        ),
        (
            "def test(monkeypatch):\n    monkeypatch.setattr(Runner, 'cool', good, raising=False)  #!",
            "holds",
            "adds",
        ),
        ("from unittest import mock\nmock.patch('lib.core.open', good)  #!", "holds", "builtin"),
        ("if 'lib.old' in sys.modules:\n    sys.modules['lib.old'].x = 1  #!", "guarded", ""),
        (
            "def old():\n    Runner.step = narrow  #!\n(old if lib.__version__ < '1.5' else len)()",
            "guarded",
            "",
        ),
        (
            "match lib.__version__:\n    case '1.0':\n        Runner.step = narrow  #!",
            "unknown",
            "not followed",
        ),
        ("if sys.version_info < (3, 0):\n    Runner.gone = good  #!", "unknown", "not followed"),
        ("Runner.run = lambda self: 0  #!\nRunner.step = narrow  #!", "holds", ""),
        (
            "Runner.step = lambda self, batch, more, scale=1: 0  #!",
            "signature",
            "cannot take the call",
        ),
        ("from lib.base import *\nBase.gone = good  #!", "target-missing", ""),
        ("Runner.gone = lambda self: '# rewriter: ignore'  #!", "target-missing", ""),
        (
            SOURCE + "import re\nsource = re.sub('if not batch', '', source)" + EXEC,
            "anchor-missing",
            "",
        ),
        ("Runner.on_step = good  #!", "holds", "which lib.core reads"),
        ("Runner.old_step = good  #!\nRunner.step = good  #!", "holds", ""),
        ("if hasattr(Runner, 'gone'):\n    Runner.gone = good  #!", "guarded", "is gone"),
        ("from .helpers import careful\ncareful(Runner, 'gone', good)  #!", "guarded", "is gone"),
        (
            "def f():\n    cls = getattr(lib.core, 'Gone', None)\n    if cls is None:\n        return\n    cls.step = good  #!",
            "guarded",
            "",
        ),
        (
            "try:\n    from lib.core import Gone\nexcept ImportError:\n    Gone = None\nif Gone:\n    Gone.step = good  #!",
            "guarded",
            "",
        ),
        (
            "try:\n    lib.core.Gone.step = good  #!\nexcept AttributeError:\n    pass",
            "guarded",
            "",
        ),
        (
            "try:\n    lib.core.Gone.step = good  #!\nexcept OSError:\n    pass",
            "target-missing",
            "",
        ),
        ("try:\n    Runner.gone = good  #!\nexcept Exception:\n    pass", "target-missing", ""),
        (
            "if Version(lib.__version__) < Version('2'):\n    Runner.step = narrow  #!",
            "guarded",
            "lib is 2.0",
        ),
        (
            "if Version(lib.__version__) >= Version('2'):\n    Runner.step = narrow  #!",
            "signature",
            "",
        ),
        (
            "def f():\n    Runner.step = narrow  #!\ndef g():\n    if lib.__version__ == '1.0':\n        f()",
            "guarded",
            "",
        ),
        ("if lib.is_version('<', '2.0'):\n    Runner.step = narrow  #!", "unknown", "not followed"),
        (
            "if 'buggy()' in inspect.getsource(Runner.step):\n    Runner.step = good  #!",
            "guarded",
            "the text",
        ),
        (
            SOURCE
            + "source = source.replace('\\n        total = sum(', '\\n        total = max(')"
            + EXEC,
            "holds",
            "",
        ),
        (
            SOURCE + "source = source.replace('total = sum(items)', 'pass')" + EXEC,
            "anchor-missing",
            "nearest is `total = sum(batch)` at lib/core.py:17",
        ),
        (
            SOURCE + "if 'gone()' in source:\n    source = source.replace('gone()', '1')" + EXEC,
            "anchor-missing",
            "",
        ),
        (
            SOURCE
            + "for a in ('gone()', 'sum(batch)'):\n    if a in source:\n        source = source.replace(a, '1')\n        break"
            + EXEC,
            "holds",
            "",
        ),
        (
            "def f(model):\n    model.step = types.MethodType(narrow, model)  #!",
            "unknown",
            "whose object",
        ),
        (
            "def f(model):\n    if isinstance(model, Runner):\n        model.step = good.__get__(model)  #!",
            "holds",
            "",
        ),
        (
            "def f(name):\n    importlib.import_module(f'lib.{name}').step = good  #!",
            "unknown",
            "computed",
        ),
        ("lib.core.Mixed.step = good  #!", "unknown", "inherited from Foreign"),
        (
            "import elsewhere\nelsewhere.Foreign.step = good  #!",
            "unavailable",
            "elsewhere is not at hand",
        ),
    ],
)
def test_verdicts(audit, source, verdict, reason):
    for row in judged(audit, source):
        assert (row["verdict"], reason in row["reason"]) == (verdict, True), row


def test_a_package_may_guard_the_import_of_a_patching_module(audit):
    package = "import lib\nif lib.__version__ < '1.5':\n    from .old import apply"
    old = "import lib.core\ndef apply():\n    lib.core.Gone.step = len"
    assert [
        row["verdict"] for row in audit({"app/__init__.py": package, "app/old.py": old}).out
    ] == ["guarded"]


def test_a_patch_may_go_through_a_name_that_the_project_has_added(audit):
    rows = judged(audit, "lib.core.Old = Runner  #!\nlib.core.Old.step = good  #!")
    assert [row["verdict"] for row in rows] == ["unknown", "holds"]
