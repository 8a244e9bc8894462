"""Tells a namespace package from a mere folder. Neither has an `__init__.py`.

    src/tools/redis/__init__.py      import redis
    src/tools/redis/hooks.py         from tools.redis.names import ...

By its folders alone this would be the package `redis`, and its patches of the real one would go
unseen. Its own imports show that it is `tools.redis`.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from rewriter.locate import Source

_IMPORTED = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+(?:\.\w+){2,})", re.MULTILINE)


def named_as_imported(sources: list[Source], base: Path) -> list[Source]:
    """The sources, with the modules' names in full. Their paths start from the folder `base`."""
    files = {Path(os.path.normpath(base / source.path)): source for source in sources}
    top_names = {source.module for source in sources if source.is_package}
    namespaces = {
        folder
        for file, source in files.items()
        for folder in _namespaces_above(file, source, files)
        if folder.name not in top_names
    }
    if not namespaces:
        return sources
    return [_renamed(source, file, namespaces) for file, source in files.items()]


def _namespaces_above(file: Path, source: Source, files: dict[Path, Source]) -> Iterator[Path]:
    """The folders around a file, through whose names it imports another of the project's files.

    Only a name of three parts or more counts, since a folder may be named after a library.
    """
    folders = [each for each in file.parents if source.may_mention(f"{each.name}.") and each.name]
    outside = [each for each in folders if each / "__init__.py" not in files]
    imported = set(_IMPORTED.findall(source.data)) if outside else set()
    for folder in outside:
        for dotted in imported:
            first, *rest = dotted.decode().split(".")
            if first == folder.name:
                place = folder.joinpath(*rest)
                if place.with_suffix(".py") in files or place / "__init__.py" in files:
                    yield folder


def _renamed(source: Source, file: Path, namespaces: set[Path]) -> Source:
    outermost = next((each for each in reversed(file.parents) if each in namespaces), None)
    if outermost is None:
        return source
    place = file.parent if source.is_package else file.with_suffix("")
    return Source(".".join(place.relative_to(outermost.parent).parts), source.path, source.data)
