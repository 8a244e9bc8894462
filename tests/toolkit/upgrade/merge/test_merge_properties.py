"""Seeded edits of the standard library's functions, whose right merge is known."""

import ast
import functools
import importlib
import random
from pathlib import Path

import pytest

from rewriter.locate import Source, functions_in
from rewriter.locate.syntax import parse_statement
from rewriter.upgrade.merge.function_merge import FunctionMerge
from rewriter.upgrade.merge.trio import Trio

MODULES = ["argparse", "difflib", "shutil", "textwrap", "zipapp"]
LINES = range(6, 30)
SEEDS = [*range(40), *(pytest.param(seed, marks=pytest.mark.whole) for seed in range(40, 1000))]


@functools.cache
def functions():
    paths = {name: Path(importlib.import_module(name).__file__) for name in MODULES}
    sources = [Source(name, str(path), path.read_bytes()) for name, path in paths.items()]
    texts = [function.text for source in sources for function in functions_in(source)]
    return [text for text in texts if text.count("\n") in LINES]


def expression(code):
    return ast.parse(code, mode="eval").body


def edit(block, statement, chance, word):
    """Change one statement in place. The new code spells `word`, so no two edits look alike."""
    index = block.index(statement)
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    is_simple = not hasattr(statement, "body")
    kind = chance.choice(["insert", "keyword", "argument", "wrap", "nest"])
    if kind == "keyword" and calls and is_simple:
        chance.choice(calls).keywords.append(ast.keyword(word, expression(f"{word} or 1")))
    elif kind == "argument" and calls and is_simple:
        chance.choice(calls).args.insert(0, expression(f"lambda p, q: {word}"))
    elif kind == "wrap" and getattr(statement, "value", None):
        statement.value = ast.BinOp(statement.value, ast.Mult(), expression(word))
    elif kind == "nest":
        block[index] = ast.With([ast.withitem(expression(word))], [statement])
    else:
        block.insert(index + 1, ast.Expr(expression(word)))


def edited(text, seed, sides):
    """The function, with the edits of some of the sides 0 and 1. Each has statements of its own."""
    function = parse_statement(text)
    blocks = [node.body for node in ast.walk(function) if isinstance(node, ast.stmt | ast.ExceptHandler) and hasattr(node, "body")]  # fmt: skip
    docstrings = [block[0] for block in blocks if isinstance(getattr(block[0], "value", None), ast.Constant)]  # fmt: skip
    places = [(block, each) for block in blocks for each in block if each not in docstrings]
    chosen = random.Random(seed).sample(places, min(4, len(places)))
    for number, (block, statement) in enumerate(chosen):
        if number % 2 in sides:
            edit(block, statement, random.Random(f"{seed} {number}"), f"word{number}")
    return unparsed(function)


def unparsed(function):
    return ast.unparse(ast.fix_missing_locations(function)) + "\n"


def code(text):
    """A docstring is indented with its function, so it is left out."""
    function = parse_statement(text)
    for node in ast.walk(function):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body[0] = ast.Pass()
    return unparsed(function)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_merge_with_an_unchanged_side_gives_the_other_side(seed):
    """The unchanged side is also laid out anew, so that no comparison of texts can decide."""
    chance = random.Random(seed)
    written = chance.choice(functions())
    changed = edited(written, seed, sides=(0, 1))
    base, other = chance.sample([written, changed], 2)
    for unchanged in base, unparsed(parse_statement(base)):
        for texts in Trio(base, unchanged, other), Trio(base, other, unchanged):
            merged = FunctionMerge(texts)
            assert (merged.clashes, code(merged.text)) == ([], code(other))
    assert FunctionMerge(Trio(base, other, base)).text == other


@pytest.mark.parametrize("seed", SEEDS)
def test_edits_of_different_statements_are_all_made(seed):
    base = random.Random(seed).choice(functions())
    merged = FunctionMerge(Trio(base, edited(base, seed, (0,)), edited(base, seed, (1,))))
    assert (merged.clashes, code(merged.text)) == ([], code(edited(base, seed, (0, 1))))
