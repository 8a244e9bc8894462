"""The model's method lookup against Python's own, on random class hierarchies."""

import importlib
import random

import pytest

from rewriter.locate import Installed
from rewriter.locate.linearization import linearize
from rewriter.locate.resolver import Resolver
from rewriter.model import Target

METHODS = ["a", "b", "c", "keys", "__init__"]
OUTSIDE_BASES = ["dict", "Exception", "abc.ABC", "Generic[T]", "object"]
PRELUDE = "import abc\nfrom typing import Generic, TypeVar\nT = TypeVar('T')\n"
# Ways to reach the class {name} of the module lib.{module}: the statement, and the base's code.
SPELLINGS = [
    ("from lib.{module} import {name}", "{name}"),
    ("from .{module} import {name} as Renamed{name}", "Renamed{name}"),
    ("from .{module} import *", "{name}"),
    ("import lib.{module}", "lib.{module}.{name}"),
    ("import lib.{module} as short_{module}", "short_{module}.{name}"),
    ("from . import {module}", "{module}.{name}"),
    ("from .{module} import {name}\nAlias{name} = {name}", "Alias{name}"),
    ("from lib.exports_{module} import {name}", "{name}"),
]


def random_library(toy, seed):
    """Write 14 classes into three modules, and give the module of each, by its name."""
    chance = random.Random(seed)
    namespace = {}
    exec(PRELUDE, namespace)
    homes, texts = {}, {}
    while len(homes) < 14:
        name, module = f"C{len(homes)}", f"m{len(homes) // 5}"
        bases = chance.sample(list(homes), min(len(homes), chance.choice([0, 1, 2, 2, 3])))
        if chance.random() < 0.25:
            bases.insert(chance.randrange(len(bases) + 1), chance.choice(OUTSIDE_BASES))
        try:
            exec(f"class {name}({', '.join(bases)}): pass", namespace)
        except TypeError:  # Python finds no order for these bases.
            continue
        lines, written = [], []
        for base in bases:
            if homes.get(base, module) == module:
                written.append(base)
            else:
                statement, code = chance.choice(SPELLINGS)
                lines.append(statement.format(module=homes[base], name=base))
                written.append(code.format(module=homes[base], name=base))
        lines += [f"class {name}({', '.join(written)}):", "    pass"]
        lines += [f"    def {method}(self): ..." for method in METHODS if chance.random() < 0.3]
        homes[name] = module
        texts[module] = texts.get(module, PRELUDE) + "\n".join(lines) + "\n"
    for module, text in texts.items():
        toy.write(f"lib.{module}", text)
        toy.write(f"lib.exports_{module}", f"from .{module} import *")
    return homes


def name_of(cls):
    return Target(cls.__module__, cls.__qualname__)


@pytest.mark.parametrize("seed", range(40))
def test_methods_are_found_where_python_finds_them(toy, seed):
    resolver = Resolver(Installed())
    for name, module in random_library(toy, seed).items():
        cls = getattr(importlib.import_module(f"lib.{module}"), name)
        ancestors = [ancestor.name for ancestor in resolver.ancestors(name_of(cls))]
        assert ancestors == [name_of(base) for base in cls.__mro__[1:]]
        for method in METHODS:
            owner = next((base for base in cls.__mro__ if method in vars(base)), None)
            is_ours = owner is not None and owner.__module__.startswith("lib.")
            home = Target(owner.__module__, f"{owner.__name__}.{method}") if is_ours else None
            meaning = resolver.resolve(Target(cls.__module__, f"{name}.{method}"))
            assert (meaning.exists, meaning.home, meaning.doubt) == (bool(owner), home, "")


DIAMOND = """
    class Top:
        def run(self): ...
    class Left(Top): ...
    class Right(Top):
        def run(self, fast): ...
    class Bottom(Left, Right): ...
"""


def test_a_diamond_is_not_searched_depth_first(toy):
    toy.write("lib", DIAMOND)
    meaning = Resolver(Installed()).resolve(Target("lib", "Bottom.run"))
    assert meaning.home == Target("lib", "Right.run")


def test_a_refusal_names_the_owner_in_a_diamond(toy):
    from rewriter import delete, plan

    toy.write("lib", DIAMOND)
    (result,) = plan("lib:Bottom.run", delete("pass")).results
    assert result.reason.endswith("target its owner, lib:Right.run")


def test_a_base_without_source_that_comes_first_is_a_doubt(toy):
    toy.write("lib", "from nowhere import Base\nclass A:\n    x = 1\nclass C(Base, A): ...")
    meaning = Resolver(Installed()).resolve(Target("lib", "C.x"))
    assert (meaning.exists, meaning.doubt) == (True, "it may be inherited from Base")


def test_bases_that_python_refuses_have_no_order():
    assert linearize([["A", "object"], ["B", "A", "object"]]) is None
