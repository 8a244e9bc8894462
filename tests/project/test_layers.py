"""The rules of docs/architecture.md, read from the source."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = sorted((ROOT / "rewriter").rglob("*.py"))
SHIPPED = sorted((ROOT / "transforms").rglob("*.py"))

# Each may import from those before it, and from nothing after it.
LAYERS = [
    "errors", "wording", "workers", "cache", "model", "loading", "locate", "patterns", "editing", "compile", "planning",
    "releases", "changes", "search", "audit", "derive", "upgrade", "forks", "runtime", "api", "__init__",
    "testing", "commands", "__main__",
]  # fmt: skip
# Nor from these, though they come before it.
APART = {
    "locate": {"loading"},
    "patterns": {"loading"},
    "editing": {"loading"},
    "compile": {"loading", "patterns", "editing"},
    "planning": {"loading"},
    "releases": {"patterns", "editing", "compile"},
    "changes": {"loading", "patterns", "editing", "compile", "planning", "releases"},
    "search": {"editing", "compile", "planning", "releases", "changes"},
    "audit": {"patterns", "editing", "compile"},
    "runtime": {
        "patterns",
        "editing",
        "compile",
        "releases",
        "changes",
        "search",
        "audit",
        "derive",
        "upgrade",
    },
}
RUNTIME = ["install", "arguments", "schedule", "status", "exit_report", "launch"]


def imports(text):
    """The dotted name of all that a module imports, inside its functions too."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def breaches(module, text):
    own = module.split(".")[1:]
    for name in imports(text):
        top, *other = name.split(".")
        if top == "rewriter_transforms":
            yield name
        elif top == "rewriter":
            layer = other[0] if other and other[0] in LAYERS else "__init__"
            is_above = LAYERS.index(layer) > LAYERS.index(own[0])
            if own[0] == layer == "runtime":
                is_above = RUNTIME.index(other[1]) > RUNTIME.index(own[1])
            if is_above or layer in APART.get(own[0], ()):
                yield name


def private_reads(text):
    """Names with an underscore that a module reads, and neither defines nor inherits as `self`."""
    tree = ast.parse(text)
    nodes = list(ast.walk(tree))
    own = {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    own |= {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    }
    own |= {getattr(node, "name", None) for node in nodes if not isinstance(node, ast.alias)}
    own |= {
        "_replace",
        "_asdict",
        "_fields",
        "_getframe",
        "_exit",
    }  # Public in the standard library.
    own.add("_matchers")  # libcst's, which has no public way to say what a function lies inside.
    own.add("_is_owned")  # An `RLock` has no public way to say whether this thread holds it.
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    read |= {part for name in imports(text) for part in name.split(".")}
    return {name for name in read - own if re.match("_[^_]", name)}


def dotted(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def test_imports_run_one_way():
    found = {dotted(path): list(breaches(dotted(path), path.read_text("utf-8"))) for path in FILES}
    assert {module: names for module, names in found.items() if names} == {}


def circles(texts):
    """The circles of imports among modules, given by name with their text.

    Within a folder, a subfolder counts as one module. So two subfolders may not need each other.
    """
    graphs = {}
    for module, text in texts.items():
        own = module.split(".")
        for name in imports(text):
            other = (imported_module(name, texts) or module).split(".")
            pairs = enumerate(zip(own, other, strict=False))
            depth = next((index for index, (one, two) in pairs if one != two), None)
            if depth:  # Where their paths part, below the top.
                graph = graphs.setdefault(".".join(own[:depth]), {})
                graph.setdefault(own[depth], set()).add(other[depth])
    found = {}
    for folder, graph in graphs.items():
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            found[folder] = sorted(set(error.args[1]))
    return found


def imported_module(name, modules):
    """The module that a dotted name is, or lies in. None for another project's."""
    while name:
        for candidate in (name, f"{name}.__init__"):
            if candidate in modules:
                return candidate
        name = name.rpartition(".")[0]
    return None


def test_no_modules_import_each_other_in_a_circle():
    texts = {
        dotted(path).removeprefix("transforms."): path.read_text("utf-8")
        for path in [*FILES, *SHIPPED]
    }
    assert circles(texts) == {}


@pytest.mark.parametrize(
    ("texts", "found"),
    [
        pytest.param({"p.a": "import p.b", "p.b": "import os"}, {}, id="none"),
        pytest.param({"p.a": "from p import b", "p.b": "from p.a import f"}, {"p": ["a", "b"]}, id="two"),
        pytest.param({"p.a": "import p.b", "p.b": "import p.c", "p.c": "def f():\n    import p.a"}, {"p": ["a", "b", "c"]}, id="in a function"),
        pytest.param({"p.a": "import p.b", "p.b": "if TYPE_CHECKING:\n    from p.a import A"}, {"p": ["a", "b"]}, id="for types"),
        pytest.param({"p.__init__": "from p.a import A", "p.a": "from p import A"}, {"p": ["__init__", "a"]}, id="through the package"),
        pytest.param({"p.x.a": "import p.y.b", "p.x.c": "", "p.y.b": "import p.x.c"}, {"p": ["x", "y"]}, id="subfolders"),
    ],
)  # fmt: skip
def test_a_circle_is_seen(texts, found):
    assert circles(texts) == found


def test_no_private_name_crosses_a_border():
    found = {dotted(path): private_reads(path.read_text("utf-8")) for path in FILES}
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "text"),
    [
        ("rewriter.model.edits", "def f():\n    from rewriter.locate import Source"),
        ("rewriter.planning.stack", "from rewriter import rewrite"),
        ("rewriter.runtime.install.installer", "import rewriter.compile.scaffold"),
        ("rewriter.runtime.install.installer", "from rewriter.runtime.schedule import task"),
        ("rewriter.api", "from rewriter_transforms import provider"),
    ],
)
def test_a_breach_is_seen(module, text):
    assert list(breaches(module, text))


@pytest.mark.parametrize("text", ["transform._parts", "from rewriter.cache import _entry"])
def test_a_private_read_is_seen(text):
    assert private_reads(text)


def test_no_two_modules_have_one_name():
    names = Counter(path.stem for path in FILES if path.stem != "__init__")
    assert [name for name, uses in names.items() if uses > 1] == []


def test_the_toolkit_imports_no_library_that_it_rewrites():
    tops = {name.partition(".")[0] for path in FILES for name in imports(path.read_text("utf-8"))}
    assert tops.isdisjoint({"torch", "torch_xla", "transformers", "trl", "accelerate", "peft"})


def test_shipped_transforms_use_only_what_users_can():
    import rewriter

    used = {name for path in SHIPPED for name in imports(path.read_text("utf-8"))}
    public = {f"rewriter.{name}" for name in rewriter.__all__}
    assert {name for name in used if name.startswith("rewriter.")} <= public
