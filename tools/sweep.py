"""Gives each function of real libraries a harmless edit, checks its bytecode, and restores it.

    .envs/newest/bin/python tools/sweep.py [--sample MODULES] [--shard I/N]

Exits with 1 if any function is wrong, raises anything but a `RewriteError`, or if more than 0.1%
are refused.
"""

import argparse
import bisect
import dis
import gc
import importlib
import os
import random
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from types import CodeType, FunctionType

import libcst

from rewriter import RewriteError, rewrite
from rewriter.locate.installed import Installed

PACKAGES = ("transformers", "trl", "accelerate", "peft", "torch.nn")
MARK = "rewriter was here"
MARK_INSTRUCTIONS = ["LOAD_CONST", "LOAD_CONST", "COMPARE_OP", "POP_TOP"]
JUMPS = {*dis.hasjrel, *dis.hasjabs}
MOST_REFUSED_SHARE = 0.001


class Grade(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    CRASHED = "crashed"
    REFUSED = "refused"


@dataclass(frozen=True)
class Attempt:
    """How one function fared. `detail` is the route that was right, or why none was."""

    grade: Grade
    detail: str


@dataclass(frozen=True)
class Route:
    """A way to ask for a function: what `rewrite` is given, and whose code must then change."""

    name: str
    argument: str | FunctionType
    function: FunctionType


class Harmless(libcst.CSTTransformer):
    """Starts the body, after any docstring, with a comparison whose result is dropped."""

    def visit_FunctionDef(self, node: libcst.FunctionDef) -> bool:
        return False

    def leave_FunctionDef(
        self, original_node: libcst.FunctionDef, updated_node: libcst.FunctionDef
    ) -> libcst.FunctionDef:
        line = libcst.parse_statement(f"{MARK!r} == {MARK!r}")
        block = updated_node.body
        comparison = line if isinstance(block, libcst.IndentedBlock) else line.body[0]
        body = list(block.body)
        body.insert(0 if updated_node.get_docstring() is None else 1, comparison)
        return updated_node.with_changes(body=block.with_changes(body=body))


def module_names(sample: int | None) -> list[str]:
    names = [source.module for package in PACKAGES for source in Installed().walk(package)]
    # Importing these would run a program.
    names = [name for name in names if not {"__main__", "scripts"} & set(name.split("."))]
    return sorted(random.Random(0).sample(names, sample)) if sample else names


def import_modules(names: list[str]) -> list[str]:
    """Import the modules, and return the names of those that did import."""
    imported = []
    for name in names:
        try:
            importlib.import_module(name)
        except Exception:  # It needs a package that is not installed.
            continue
        imported.append(name)
    return imported


def live_functions(names: list[str]) -> list[FunctionType]:
    """One function for each `def` of these modules that has run, closures included."""
    files = {getattr(sys.modules[name], "__file__", None) for name in names}
    by_code = {}  # By identity, since equal code objects can come from different files.
    for live in gc.get_objects():
        if type(live) is not FunctionType:
            continue
        code = live.__code__
        if code.co_filename in files and code.co_name != "<lambda>":
            by_code[id(code)] = live
    return sorted(by_code.values(), key=lambda function: function.__code__.co_filename)


def without_mark(instructions: list[dis.Instruction]) -> list[dis.Instruction]:
    start = next(n for n, instruction in enumerate(instructions) if instruction.argval == MARK)
    end = start + len(MARK_INSTRUCTIONS)
    assert [instruction.opname for instruction in instructions[start:end]] == MARK_INSTRUCTIONS
    return instructions[:start] + instructions[end:]


def listing(code: CodeType, marked: bool) -> list[object]:
    """What code does, less the edit and less what the edit shifts: offsets, indexes and lines."""
    kept = [i for i in dis.get_instructions(code) if i.opname not in ("NOP", "EXTENDED_ARG")]
    if marked:
        kept = without_mark(kept)
    offsets = [instruction.offset for instruction in kept]

    def place(offset: int) -> int:
        return bisect.bisect_left(offsets, offset)

    def operand(instruction: dis.Instruction) -> object:
        if isinstance(instruction.argval, CodeType):
            return listing(instruction.argval, marked=False)
        if isinstance(instruction.argval, frozenset):
            return instruction.argval
        if instruction.opcode in JUMPS:
            return place(instruction.argval)
        return repr(instruction.argval), instruction.argrepr

    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [
        [(instruction.opname, operand(instruction)) for instruction in kept],
        [(place(h.start), place(h.end), place(h.target), h.depth, h.lasti) for h in handlers],
        (code.co_qualname, code.co_flags, code.co_argcount, code.co_kwonlyargcount),
        (code.co_varnames, code.co_cellvars, code.co_freevars),
    ]


def routes(function: FunctionType) -> Iterator[Route]:
    code = function.__code__
    if "<locals>" not in code.co_qualname:
        yield Route("by name", f"{function.__globals__['__name__']}:{code.co_qualname}", function)
    # A property's setter or an overload's stub shares its name with another function.
    yield Route("by object", function, function)
    # Given as it is, a decorator's wrapper stands for the function inside it.
    alone = FunctionType(code, function.__globals__, closure=function.__closure__)
    yield Route("as a bare copy", alone, alone)


def attempt(function: FunctionType) -> Attempt:
    """Try each route until one edits this function, and judge the edit."""
    stock = function.__code__
    failure = Attempt(Grade.WRONG, "the edit went to another function")
    for route in routes(function):
        try:
            with rewrite(route.argument, Harmless()):
                edited = route.function.__code__
            if edited is stock:
                continue
            if listing(edited, marked=True) != listing(stock, marked=False):
                return Attempt(Grade.WRONG, "the bytecode differs")
            if route.function.__code__ is not stock:
                return Attempt(Grade.WRONG, "not restored")
            return Attempt(Grade.RIGHT, route.name)
        except RewriteError as error:
            failure = Attempt(Grade.REFUSED, str(error))
            print(f"not {route.name}: {str(error)[:300]}")
        except Exception:
            return Attempt(Grade.CRASHED, traceback.format_exc())
    return failure


def attempt_all(functions: list[FunctionType]) -> list[Attempt]:
    attempts = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REWRITER_CACHE_DIR"] = folder
        gc.freeze()
        for function in functions:
            made = attempt(function)
            if made.grade != Grade.RIGHT:
                print(f"{made.grade}: {function.__module__}:{function.__qualname__}: {made.detail}")
            attempts.append(made)
    return attempts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, metavar="MODULES", help="a seeded sample of modules")
    parser.add_argument("--shard", default="0/1", metavar="I/N", help="every Nth module, from I")
    options = parser.parse_args()
    first, stride = map(int, options.shard.split("/"))
    warnings.simplefilter("ignore")
    names = module_names(options.sample)[first::stride]
    imported = import_modules(names)
    attempts = attempt_all(live_functions(imported))

    grades = Counter(made.grade for made in attempts)
    reached = Counter(made.detail for made in attempts if made.grade == Grade.RIGHT)
    print(f"{len(imported)} of {len(names)} modules import, with {len(attempts)} functions")
    print(", ".join(f"{grades[grade]} {grade}" for grade in Grade))
    print("reached", ", ".join(f"{number} {route}" for route, number in reached.items()))
    refuses_too_many = grades[Grade.REFUSED] > MOST_REFUSED_SHARE * len(attempts)
    if not attempts or grades[Grade.WRONG] or grades[Grade.CRASHED] or refuses_too_many:
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
