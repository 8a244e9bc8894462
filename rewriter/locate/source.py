"""The source of one module, wherever it was read from."""

import hashlib
import importlib.util
import io
import os
import tokenize
from functools import cached_property
from typing import Any

from rewriter import cache
from rewriter.errors import DriftError
from rewriter.model import Value


class Outline(Value):
    definitions: list[tuple[str, str, tuple[Any, ...]]]  # Kind, qualified name, other fields.
    future_flags: int
    imported: tuple[str, ...]  # Every name that an import binds at module level.
    names: frozenset[str]  # Every name that running the module may bind.
    late_names: frozenset[str]  # Those that a function declares `global`.
    plain_imports: dict[str, str]  # A name bound only by this unconditional import statement.
    origins: dict[str, str]  # The dotted name, perhaps relative, that a name stands for.
    stars: list[str]  # Likewise for each `import *`, ending in the star.
    binds_any: bool  # Whether one of those runs, so that no name can be ruled out.


class Source:
    def __init__(self, module: str, path: str, data: bytes) -> None:
        self.module = module
        self.path = path
        self.data = data

    @property
    def is_package(self) -> bool:
        return os.path.basename(self.path) == "__init__.py"

    @cached_property
    def name(self) -> str:
        """The file's path from the directory that holds its top-level package."""
        depth = self.module.count(".") + 1 + self.is_package
        # A module that was run from a path may have more parts to its name than to its path.
        parts = self.path.replace(os.sep, "/").split("/")[-depth:]
        return "/".join(part for part in parts if part.strip(".") and ":" not in part)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def encoding(self) -> str:
        """The codec that gives the file's bytes back, a byte order mark included."""
        return tokenize.detect_encoding(io.BytesIO(self.data).readline)[0].removesuffix("-sig")

    @cached_property
    def text(self) -> str:
        """The text as the compiler sees it: every line ends in a line feed."""
        text = importlib.util.decode_source(self.data)
        return text if text.endswith("\n") else text + "\n"

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def outline(self) -> Outline:
        def read() -> tuple[Any, ...]:
            from rewriter.locate.outline import Outliner, tree_of

            return Outliner(self.text, tree_of(self)).result()

        try:
            return Outline(*cache.remember(("outline", self.digest), read))
        except (SyntaxError, ValueError, RecursionError) as error:
            raise DriftError(f"this Python cannot parse {self.name}: {error}") from error

    def excerpt(self, first: int, last: int) -> str:
        return "".join(self.lines[first - 1 : last])


def split_lines(text: str) -> list[str]:
    """Python's own lines with their ends: `str.splitlines` also breaks at form feeds and U+2028."""
    lines = text.splitlines(keepends=True)  # Several times as fast, where it is right.
    is_right = text.endswith("\n") and len(lines) == text.count("\n")
    return lines if is_right else io.StringIO(text, newline="").readlines()
