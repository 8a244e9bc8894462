"""The source of one module, wherever it was read from."""

import hashlib
import importlib.util
import io
import os
import tokenize
from functools import cached_property

from rewriter.errors import DriftError
from rewriter.locate.outline import Outline, outline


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
        return "/".join(self.path.replace(os.sep, "/").split("/")[-depth:])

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
        try:
            return outline(self.digest, lambda: self.text)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise DriftError(f"this Python cannot parse {self.name}: {error}") from error


def split_lines(text: str) -> list[str]:
    """Python's own lines with their ends: `str.splitlines` also breaks at form feeds and U+2028."""
    return io.StringIO(text, newline="").readlines()
