"""Changes that are made to a library on purpose, so that their effect is known.

Each changes a function and all the library's own uses of it, as its maintainers would. So the
library still works, and only the project breaks.
"""

import ast
import hashlib
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from accuracy import scratch
from accuracy.cases import Case
from accuracy.probe.observations import Outcome, Report

SUFFIX = "_changed"
ADDED = "added_parameter"
OF_EACH_KIND = 2


class Kind(StrEnum):
    RENAME_PARAMETER = "rename-parameter"
    ADD_PARAMETER = "add-parameter"  # A required one.
    RENAME = "rename"


@dataclass(frozen=True)
class Mutation:
    kind: Kind
    function: str
    parameter: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.function} {self.parameter}".strip()

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, *names = text.split()
        return cls(Kind(kind), *names)


def choose(case: Case, baseline: Report) -> list[str]:
    """Mutations of functions that the project relies on. A hash of their text picks them."""
    plain = _plain_functions(scratch.unpack(case.baselines[0]))
    possible = set()
    for seen in baseline.observations:
        if seen.outcome is Outcome.WORKS and seen.of_library and seen.name in plain:
            possible.add(Mutation(Kind.RENAME, seen.name))
            if seen.kind in ("call", "override", "patch"):
                possible.add(Mutation(Kind.ADD_PARAMETER, seen.name))
            possible |= {Mutation(Kind.RENAME_PARAMETER, seen.name, each) for each in seen.named}
    shuffled = sorted(possible, key=lambda each: hashlib.sha256(str(each).encode()).digest())
    chosen: dict[str, Mutation] = {}
    for kind in Kind:
        free = {e.function: e for e in shuffled if e.kind is kind and e.function not in chosen}
        chosen |= dict(list(free.items())[:OF_EACH_KIND])
    return [str(each) for each in chosen.values()]


def _plain_functions(library: Path) -> set[str]:
    """The functions that can be changed by their name alone.

    That name has two words or more, unlike `get`, and is never a variable's or a parameter's.
    """
    counts: Counter[str] = Counter()
    variables = set()
    for file in library.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    counts[name] += 1
                case ast.arg(name) | ast.Name(name, ast.Store()):
                    variables.add(name)
    return {name for name in counts.keys() - variables if "_" in name.strip("_")}


def copy_library(case: Case, mutations: list[str], folder: Path) -> None:
    """Put the case's baseline into a folder, with these mutations, as a release after it."""
    source = scratch.unpack(case.baselines[0])
    no_bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, folder, dirs_exist_ok=True, ignore=no_bytecode)
    (metadata,) = folder.glob("*.dist-info/METADATA")
    text = metadata.read_text("utf-8")
    metadata.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>.post1", text, count=1), "utf-8")
    information = metadata.parent
    information.rename(information.with_suffix(".post1.dist-info"))
    for file in folder.rglob("*.py"):
        for mutation in map(Mutation.parse, mutations):
            if mutation.function.encode() in file.read_bytes():
                file.write_text(mutate(file.read_bytes(), mutation), "utf-8")


def mutate(source: bytes | str, mutation: Mutation) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if mutation.kind is Kind.RENAME:
            _rename(node, mutation.function)
            continue
        match node:
            case ast.FunctionDef(mutation.function) | ast.AsyncFunctionDef(mutation.function):
                _change_definition(node, mutation)
            case ast.Call(ast.Name(mutation.function) | ast.Attribute(attr=mutation.function)):
                _change_call(node, mutation)
    return ast.unparse(tree)


def _rename(node: ast.AST, name: str) -> None:
    """Rename it in a definition, an import, a read, or a string such as those of `__all__`."""
    for field in ("name", "asname", "id", "attr", "value"):
        if getattr(node, field, None) == name:
            setattr(node, field, name + SUFFIX)


def _change_definition(node: ast.FunctionDef | ast.AsyncFunctionDef, mutation: Mutation) -> None:
    if mutation.kind is Kind.ADD_PARAMETER:
        node.args.kwonlyargs.append(ast.arg(ADDED))
        node.args.kw_defaults.append(None)
        return
    for each in ast.walk(node):
        match each:
            case ast.arg(mutation.parameter):
                each.arg += SUFFIX
            case ast.Name(mutation.parameter):
                each.id += SUFFIX


def _change_call(node: ast.Call, mutation: Mutation) -> None:
    if mutation.kind is Kind.ADD_PARAMETER:
        node.keywords.append(ast.keyword(ADDED, ast.Constant(None)))
        return
    for keyword in node.keywords:
        if keyword.arg == mutation.parameter:
            keyword.arg += SUFFIX
