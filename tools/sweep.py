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
from types import CodeType, FunctionType

import libcst

from rewriter import RewriteError, rewrite
from rewriter.locate.installed import Installed

PACKAGES = ("transformers", "trl", "accelerate", "peft", "torch.nn")
MARK = "rewriter was here"
JUMPS = {*dis.hasjrel, *dis.hasjabs}


class Harmless(libcst.CSTTransformer):
    """Starts the body, after any docstring, with a comparison whose result is dropped."""

    def visit_FunctionDef(self, node: libcst.FunctionDef) -> bool:
        return False

    def leave_FunctionDef(
        self, original_node: libcst.FunctionDef, updated_node: libcst.FunctionDef
    ) -> libcst.FunctionDef:
        line = libcst.parse_statement(f"{MARK!r} == {MARK!r}")
        block, at = updated_node.body, int(updated_node.get_docstring() is not None)
        new = line if isinstance(block, libcst.IndentedBlock) else line.body[0]
        body = [*block.body[:at], new, *block.body[at:]]
        return updated_node.with_changes(body=block.with_changes(body=body))


def modules(sample: int | None, shard: tuple[int, int]) -> list[str]:
    names = [source.module for package in PACKAGES for source in Installed().walk(package)]
    # Importing these would run a program.
    names = [name for name in names if not {"__main__", "scripts"} & set(name.split("."))]
    names = sorted(random.Random(0).sample(names, sample)) if sample else names
    return names[shard[0] :: shard[1]]


def functions(names: list[str]) -> Iterator[FunctionType]:
    """Every live function that a `def` in one of these modules has made, closures included."""
    files = {getattr(sys.modules[name], "__file__", None) for name in names}
    for each in gc.get_objects():
        is_ours = type(each) is FunctionType and each.__code__.co_filename in files
        if is_ours and each.__code__.co_name != "<lambda>":
            yield each


def listing(code: CodeType, marked: bool) -> list[object]:
    """What code does, less the edit and less what the edit shifts: offsets, indexes and lines."""
    kept = [i for i in dis.get_instructions(code) if i.opname not in ("NOP", "EXTENDED_ARG")]
    if marked:
        at = next(n for n, each in enumerate(kept) if each.argval == MARK)
        assert [each.opname for each in kept[at + 2 : at + 4]] == ["COMPARE_OP", "POP_TOP"]
        del kept[at : at + 4]

    offsets = [each.offset for each in kept]

    def place(offset: int) -> int:
        return bisect.bisect_left(offsets, offset)

    def operand(each: dis.Instruction) -> object:
        if isinstance(each.argval, CodeType):
            return listing(each.argval, marked=False)
        if isinstance(each.argval, frozenset):
            return each.argval
        return place(each.argval) if each.opcode in JUMPS else (repr(each.argval), each.argrepr)

    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [
        [(each.opname, operand(each)) for each in kept],
        [(place(h.start), place(h.end), place(h.target), h.depth, h.lasti) for h in handlers],
        (code.co_qualname, code.co_flags, code.co_argcount, code.co_kwonlyargcount),
        (code.co_varnames, code.co_cellvars, code.co_freevars),
    ]


def routes(function: FunctionType) -> Iterator[tuple[str, object, FunctionType]]:
    """The ways to ask for a function, each with the function whose code must change."""
    code = function.__code__
    if "<locals>" not in code.co_qualname:
        yield "by name", f"{function.__globals__['__name__']}:{code.co_qualname}", function
    # A property's setter or an overload's stub shares its name with another function.
    yield "by object", function, function
    # Given as it is, a decorator's wrapper stands for the function inside it.
    alone = FunctionType(code, function.__globals__, closure=function.__closure__)
    yield "as a bare copy", alone, alone


def attempt(function: FunctionType) -> tuple[str, str]:
    """A function's verdict, and the route that was right or the reason why none was."""
    stock, failure = function.__code__, ("wrong", "the edit went to another function")
    for route, what, changed in routes(function):
        try:
            with rewrite(what, Harmless()):
                edited = changed.__code__
            if edited is stock:
                continue
            if listing(edited, marked=True) != listing(stock, marked=False):
                return "wrong", "the bytecode differs"
            return ("right", route) if changed.__code__ is stock else ("wrong", "not restored")
        except RewriteError as error:
            failure = ("refused", str(error))
            print(f"not {route}: {str(error)[:300]}")
        except Exception:
            return "crashed", traceback.format_exc()
    return failure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, metavar="MODULES", help="a seeded sample of modules")
    parser.add_argument("--shard", default="0/1", metavar="I/N", help="every Nth module, from I")
    options = parser.parse_args()
    index, count = map(int, options.shard.split("/"))
    warnings.simplefilter("ignore")
    names, imported = modules(options.sample, (index, count)), []
    for name in names:
        try:
            importlib.import_module(name)
            imported.append(name)
        except Exception:  # It needs a package that is not installed.
            continue
    # Equal code objects can come from different files.
    found = {id(each.__code__): each for each in functions(imported)}
    verdicts: Counter[str] = Counter()
    reached: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REWRITER_CACHE_DIR"] = folder
        gc.freeze()
        for function in sorted(found.values(), key=lambda each: each.__code__.co_filename):
            verdict, reason = attempt(function)
            verdicts[verdict] += 1
            if verdict == "right":
                reached[reason] += 1
            else:
                print(f"{verdict}: {function.__module__}:{function.__qualname__}: {reason}")
    print(f"{len(imported)} of {len(names)} modules import, with {len(found)} functions")
    print(
        ", ".join(f"{verdicts[each]} {each}" for each in ("right", "wrong", "crashed", "refused"))
    )
    print("reached", ", ".join(f"{number} {route}" for route, number in reached.items()))
    failed = verdicts["wrong"] or verdicts["crashed"] or verdicts["refused"] > len(found) / 1000
    return int(bool(failed) or not found)


if __name__ == "__main__":
    sys.exit(main())
