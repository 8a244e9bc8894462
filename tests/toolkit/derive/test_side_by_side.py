"""Seeded copies, whose modules bind the same names in other ways, beside their transforms."""

import random
import re
import textwrap

import pytest

from copy_pair import CopyPair, outcome
from rewriter.derive.pair import NoChangeError, NoCopyError, RefusalError

SEEDS = 40
NAMES = ["K", "T", "rate", "max", "_n"]
# Each makes {name} a number or a list. `{other}` is an earlier name, and `bump` may change it.
WAYS = [
    "{name} = {value}",
    "{name} = 1",
    "{name} = 1\n{name} += {value}",
    "{name} = [1]\n{name}.append({value})",
    "{name} = [{other}, __name__]",
    "from third import {name}",
    "from third import rate as {name}",
    "try:\n    from third import absent as {name}\nexcept ImportError:\n    {name} = {value}",
    "try:\n    from third import K as {name}\nexcept ImportError:\n    from third import {name}",
    "for {name} in [{value}]:\n    pass",
    "{name} = 1\ndef bump_{name}():\n    global {name}\n    {name} = {value}",
]
THIRD = "".join(f"{name} = {100 + index}\n" for index, name in enumerate(NAMES))
STATEMENTS = [
    "seen.append({name})",
    "seen.append(h())",
    "seen.append(f'{{{name}=}}')",
    "seen.append([{name} for {name} in [x, {name}]])",
    "seen.append((lambda {name}={name}: {name})())",
    "held = {name}\nseen.append([held, {value}])",
    "if x > {value}:\n    seen.append({name})\nelse:\n    seen.append(k)",
    "for item in [x, {name}]:\n    seen.append(item)",
    "def inner():\n    return {name}, x\nseen.append(inner())",
    "class Box:\n    {name} = {name}\nseen.append(Box.{name})",
    "seen.append(__name__)",
]


def top_of_module(chance, *, may_import_library):
    lines = []
    for index, name in enumerate(NAMES):
        way = chance.choice(WAYS)
        if may_import_library and chance.random() < 0.4:
            way = "from lib import {name}"
        other = NAMES[index - 1] if index else "0"
        lines.append(way.format(name=name, other=other, value=chance.randrange(2, 9)))
    if chance.random() < 0.2:
        star = f"from {'lib' if may_import_library else 'third'} import *"
        lines.insert(chance.choice([0, len(lines)]), star)
    return "\n".join([*lines, "def h():", "    return K", ""])


def statement(chance):
    return chance.choice(STATEMENTS).format(name=chance.choice(NAMES), value=chance.randrange(5))


def function(header, statements):
    body = "\n".join(["seen = []", *statements, "return seen"])
    return f"def f({header}):\n{textwrap.indent(body, '    ')}\n"


def modules(seed):
    chance = random.Random(seed)
    header = f"x, k={chance.choice(['0', '0', '0', 'K'])}"
    statements = [statement(chance) for _ in range(5)]
    library = top_of_module(chance, may_import_library=False) + function(header, statements)

    statements[chance.randrange(5)] = statement(chance)
    if chance.random() < 0.3:
        header += ", extra=7"
        statements.insert(chance.randrange(5), "seen.append(extra)")
    copy = function(header, statements)
    for local in chance.sample(["seen", "held", "item"], chance.randrange(3)):
        copy = re.sub(rf"\b{local}\b", f"my_{local}", copy)
    if chance.random() < 0.3:
        name = chance.choice(NAMES)
        made = f"VALUES = {{'{name}': 50}}\nf = make(50)\n"
        copy = f"def make({name}):\n{textwrap.indent(copy, '    ')}    return f\n{made}"
    return library, top_of_module(chance, may_import_library=True) + copy


def bump(module):
    for name, change in vars(module).copy().items():
        if name.startswith("bump_"):
            change()


def compare(toy, seed):
    """Hold an exact transform against its copy. The answer is what became of the copy."""
    pair = CopyPair(toy, *modules(seed), third=THIRD)
    try:
        conversion = pair.convert()
    except NoChangeError as error:
        assert "its body is the original's" in str(error) or pair.lib.f(3) == pair.mine.f(3), seed
        return "no change"
    except RefusalError as error:
        assert isinstance(error, NoCopyError) or "a global and a variable" in str(error), seed
        return "refused"
    if not conversion.exact:
        for deviation in conversion.deviations:
            assert re.search("the default of `k`|`max` or the builtin", str(deviation)), seed
        return "inexact"
    of_copy = pair.mine.f
    with pair.installed(conversion):
        for changed in (pair.lib, pair.mine, None):
            for x in (0, 3, 9):
                assert pair.lib.f(x) == of_copy(x), seed
            assert outcome(pair.lib.f, 1, extra=2) == outcome(of_copy, 1, extra=2), seed
            if changed:
                bump(changed)
    return "exact"


@pytest.mark.parametrize("seeds", [SEEDS, pytest.param(10 * SEEDS, marks=pytest.mark.whole)])
def test_an_exact_transform_does_what_its_copy_does(toy, seeds):
    results = [compare(toy, seed) for seed in range(seeds)]
    assert results.count("exact") >= 0.7 * seeds
