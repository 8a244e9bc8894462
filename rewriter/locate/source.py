"""The source of one module, wherever it was read from."""

import codecs
import hashlib
import importlib.util
import io
import os
import tokenize
from array import array
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Any

from rewriter import cache
from rewriter.errors import DriftError, NewerSyntaxError
from rewriter.locate.outline import Outline
from rewriter.model import fields


class Source:
    """A module's bytes, with its text, lines and outline worked out when first asked for."""

    def __init__(self, module: str, path: str, data: bytes) -> None:
        self.module = module
        self.path = path
        self.data = data

    @property
    def is_package(self) -> bool:
        return os.path.basename(self.path) == "__init__.py"

    @property
    def package(self) -> str:
        """The package that its relative imports start from. Empty for a top-level module."""
        return self.module if self.is_package else self.module.rpartition(".")[0]

    @cached_property
    def name(self) -> str:
        """The file's path from its top-level package on, such as "lib/models/big.py"."""
        depth = len(self.module.split("."))
        if self.is_package:
            depth += 1  # For its `__init__.py`.
        parts = self.path.replace(os.sep, "/").split("/")[-depth:]
        # A module that was run from a path may have a longer name than path. The slice then reaches
        # the path's start, so drop parts such as "", ".." and "C:".
        return "/".join(part for part in parts if part.strip(".") and ":" not in part)

    @property
    def root(self) -> str:
        """The folder that holds its top-level package, such as site-packages."""
        return os.path.normpath(self.path[: -len(self.name)])

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def encoding(self) -> str:
        """The codec that gives the file's bytes back, a byte order mark included."""
        codec, _ = tokenize.detect_encoding(io.BytesIO(self.data).readline)
        # "utf-8-sig" would drop the mark when decoding. "utf-8" keeps it as a character.
        return codec.removesuffix("-sig")

    @cached_property
    def text(self) -> str:
        """The text as the compiler sees it: every line ends in a line feed."""
        if self._is_plain_utf8:  # This imports nothing, so it works for a traceback at exit too.
            return self.data.decode()
        text = importlib.util.decode_source(self.data)
        return text if text.endswith("\n") else text + "\n"

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def outline(self) -> Outline:
        """What the module defines and imports. Raises `DriftError` if it does not parse.

        The error is a `NewerSyntaxError` if a later Python could parse the module.
        """

        def compute() -> dict[str, Any]:
            from rewriter.locate.outliner import outline_of

            return fields(outline_of(self.text))

        try:
            return Outline(**cache.remember(("outline", self.digest), compute))
        except (SyntaxError, ValueError, RecursionError) as error:
            raise self._parse_error(error) from error

    def _parse_error(self, cause: Exception) -> DriftError:
        """The error to raise when decoding or parsing the module has failed with `cause`."""
        from rewriter.locate.newer_syntax import explain_newer_syntax

        with suppress(SyntaxError, ValueError):  # From `text`, if the bytes cannot be decoded.
            if need := explain_newer_syntax(self.text, self.digest):
                return NewerSyntaxError(f"{self.name} {need}")
        return DriftError(f"this Python cannot parse {self.name}: {cause}")

    def excerpt(self, first: int, last: int) -> str:
        """The text of these lines, counted from 1 and including the last."""
        if self._is_plain_utf8:  # A warm start needs one function, and a module can be large.
            return str(self.bytes_of(first, last), "utf-8")
        return "".join(self.lines[first - 1 : last])

    def bytes_of(self, first: int, last: int | None = None) -> memoryview:
        """The bytes of these lines, without copying them. By default they run to the file's end."""
        end = None if last is None else self._start_of(last + 1)
        return memoryview(self.data)[self._start_of(first) : end]

    def _start_of(self, line: int) -> int:
        """The offset in `data` at which a line starts. For a line past the end, that is the end."""
        if line > len(self._line_starts):
            return len(self.data)
        return self._line_starts[line - 1]

    @cached_property
    def _line_starts(self) -> "array[int]":
        # A `BytesIO` gives one line at a time, which takes no memory, but breaks only at "\n".
        lines = self.data.splitlines(keepends=True) if b"\r" in self.data else io.BytesIO(self.data)
        return array("Q", accumulate(map(len, lines), initial=0))

    @cached_property
    def _is_plain_utf8(self) -> bool:
        """Whether `text` is just the bytes read as UTF-8, so that any line can be decoded alone."""
        has_plain_line_ends = self.data.endswith(b"\n") and b"\r" not in self.data
        has_mark = self.data.startswith(codecs.BOM_UTF8)
        return has_plain_line_ends and not has_mark and self.encoding == "utf-8"

    def absolute(self, dotted: str) -> str | None:
        """What a name such as "..a.b" means in an import here. None if it leaves the package."""
        try:
            return importlib.util.resolve_name(dotted, self.package)
        except ImportError:
            return None

    def may_mention(self, word: str) -> bool:
        """A quick test that needs no decoding: False only if the word is surely not in the file."""
        # The bytes of a word outside ASCII depend on the file's encoding, so it is let through.
        return not word.isascii() or word.encode() in self.data


def split_lines(text: str) -> list[str]:
    """Splits a text into lines as Python's compiler does, and keeps the line ends."""
    # `str.splitlines` is several times as fast, but also breaks at form feeds and U+2028.
    lines = text.splitlines(keepends=True)
    broke_only_at_line_feeds = text.endswith("\n") and len(lines) == text.count("\n")
    if broke_only_at_line_feeds:
        return lines
    return io.StringIO(text, newline="").readlines()
