"""The source files of the project and of the library."""

import ast
import fnmatch
import re
import sys
import types
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from accuracy.probe.guards import MACHINE_TEST
from accuracy.probe.observations import Span

# Importing one of these may do a program's work.
SCRIPTS = {"__main__", "setup", "manage", "conftest", "scripts", "examples", "bin", "benchmarks"}
# In a library with more files, callers are looked for only in the modules that were loaded.
LARGE = 1000


@dataclass(frozen=True)
class Source:
    """One module of the project."""

    module: str
    path: str
    filename: str
    tree: ast.Module

    @property
    def package(self) -> str:
        is_package = self.path.endswith("__init__.py")
        return self.module if is_package else self.module.rpartition(".")[0]

    @cached_property
    def postpones_annotations(self) -> bool:
        imports = [node for node in self.tree.body if isinstance(node, ast.ImportFrom)]
        names = [alias.name for n in imports if n.module == "__future__" for alias in n.names]
        return "annotations" in names

    def span(self, node: ast.stmt | ast.ExceptHandler) -> Span:
        first, last = node.lineno, node.end_lineno or node.lineno
        for decorator in getattr(node, "decorator_list", []):
            first = min(first, decorator.lineno)
        if body := getattr(node, "body", None):
            start = self.span(body[0]).first
            last = max(node.lineno, start - 1)
        return Span(self.path, first, last)

    @cached_property
    def saved_attributes(self) -> set[tuple[str, str]]:
        """`self.old = lib.step` gives `("self.old", "step")`, and so does its `getattr`."""
        saved = set()
        for node in ast.walk(self.tree):
            match node:
                case ast.Assign([holder], value) | ast.AnnAssign(holder, _, value):
                    match value:
                        case ast.Attribute(attr=name):
                            saved.add((ast.unparse(holder), name))
                        case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_]):
                            saved.add((ast.unparse(holder), name))
        return saved

    @cached_property
    def statements(self) -> dict[int, ast.stmt]:
        """The innermost statement on each line."""
        found = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.stmt):
                span = self.span(node)
                found |= dict.fromkeys(range(span.first, span.last + 1), node)
        return found


class Project:
    def __init__(self, folder: Path, skip: list[str]) -> None:
        self.skip = skip
        self.files: dict[str, Source] = {}
        for file in sorted(folder.rglob("*.py")):
            path = file.relative_to(folder).as_posix()
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            try:
                tree = ast.parse(file.read_bytes())
            except SyntaxError:
                continue  # A template, or Python 2.
            self.files[str(file)] = Source(module, path, str(file), tree)
        self.modules = {source.module: source for source in self.files.values()}

    def may_import(self, module: str) -> bool:
        if module not in self.modules:
            return True
        if SCRIPTS & set(module.split(".")):
            return False
        return not any(fnmatch.fnmatchcase(module, pattern) for pattern in self.skip)

    def span_at(self, filename: str, line: int) -> Span:
        source = self.files[filename]
        if line in source.statements:
            return source.span(source.statements[line])
        return Span(source.path, line, line)

    @cached_property
    def mentions(self) -> Counter[str]:
        """How often the project reads or spells each name, other than on `super()`."""
        names: Counter[str] = Counter()
        for source in self.files.values():
            for node in ast.walk(source.tree):
                match node:
                    case ast.Attribute(value=ast.Call(func=ast.Name("super"))):
                        pass
                    case ast.Attribute(attr=name, ctx=ast.Load()) | ast.Constant(str(name)):
                        names[name] += 1
        return names

    @cached_property
    def called_names(self) -> set[str]:
        names = set()
        for source in self.files.values():
            for node in ast.walk(source.tree):
                match node:
                    case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)):
                        names.add(name)
        return names

    @cached_property
    def stored_on_others(self) -> set[str]:
        """The attributes that the project sets on anything but `self`."""
        names = set()
        for source in self.files.values():
            for node in ast.walk(source.tree):
                match node:
                    case ast.Attribute(value=ast.Name("self")):
                        pass
                    case ast.Attribute(attr=name, ctx=ast.Store()):
                        names.add(name)
                    case ast.Call(func=ast.Name("setattr"), args=[_, ast.Constant(str(name)), _]):
                        names.add(name)
        return names


class Library:
    def __init__(self, folders: list[Path]) -> None:
        self.texts: dict[str, str] = {}
        self.packages: set[str] = set()
        for folder in folders:
            for file in sorted(folder.rglob("*.py")):
                parts = file.relative_to(folder).parts
                self.packages.add(parts[0].removesuffix(".py"))
                if "tests" not in parts:
                    self.texts[str(file)] = file.read_text("utf-8", errors="replace")
        self._trees: dict[str, ast.Module] = {}
        self._mentioned: dict[str, bool] = {}

    def has_module(self, name: object) -> bool:
        return isinstance(name, str) and name.partition(".")[0] in self.packages

    def defines(self, value: object) -> bool:
        """Whether a module, a class or a function is the library's."""
        if issubclass(type(value), types.ModuleType):
            return self.has_module(value.__name__)
        if issubclass(type(value), type | types.FunctionType | types.MethodType):
            return self.has_module(getattr(value, "__module__", None))
        return False

    def may_bind(self, module: types.ModuleType, name: str) -> bool:
        """Whether a module may get a name later, with `global`, or has it on another machine."""
        filename = vars(module).get("__file__")
        if name not in self.texts.get(filename, ""):
            return False
        for node in ast.walk(self.tree(filename)):
            match node:
                case ast.Global(names) if name in names:
                    return True
                case ast.If(test, col_offset=0) if MACHINE_TEST.search(ast.unparse(test)):
                    if re.search(rf"\b{name}\b", ast.unparse(node)):
                        return True
        return False

    def is_base_of(self, cls: type) -> bool:
        return any(self.defines(base) for base in cls.__mro__)

    def tree(self, filename: str) -> ast.Module:
        if filename not in self._trees:
            try:
                self._trees[filename] = ast.parse(self.texts[filename])
            except SyntaxError:
                self._trees[filename] = ast.Module([], [])
        return self._trees[filename]

    @cached_property
    def searched(self) -> list[str]:
        """The files in which to look for callers."""
        if len(self.texts) < LARGE:
            return list(self.texts)
        modules = [module for name, module in list(sys.modules.items()) if self.has_module(name)]
        loaded = {getattr(module, "__dict__", {}).get("__file__") for module in modules}
        return [filename for filename in self.texts if filename in loaded]

    def mentions(self, name: str) -> bool:
        """Whether the name is anywhere in the library's text, other than after `def`."""
        if name not in self._mentioned:
            pattern = re.compile(rf"{name}\b(?<!\w{name})(?<!def {name})")
            texts = (text for text in self.texts.values() if name in text)
            self._mentioned[name] = any(pattern.search(text) for text in texts)
        return self._mentioned[name]

    @cached_property
    def stored_on_others(self) -> set[str]:
        """The attributes that the library sets on anything but `self`."""
        names = set()
        for filename in self.searched:
            names.update(re.findall(r"\.(?<!\bself\.)(\w+) = ", self.texts[filename]))
            names.update(re.findall(r"setattr\([^,]+,\s*.(\w+)", self.texts[filename]))
        return names
