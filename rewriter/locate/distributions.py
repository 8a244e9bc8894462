"""Which installed distribution a module really came from.

Metadata found by name alone may describe another copy than the one that is imported, as when a
checkout on `PYTHONPATH` hides an installed release.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import metadata

from rewriter.locate.source import Source

_FILES_COMPARED = 20


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def names_for(package: str) -> Iterator[str]:
    """The distributions that may hold a top-level package, the likeliest first."""
    yield canonical(package)
    yield from map(canonical, metadata.packages_distributions().get(package, ()))


def version(name: str, module: str, read: Callable[[str], Source | None]) -> str | None:
    """The version of the copy of distribution `name` that is imported beside `module`."""
    package = module.partition(".")[0]
    if canonical(package) != name:
        found = next(iter(metadata.distributions(name=name)), None)
        if found is None or not _holds(found, package):
            package = name.replace("-", "_")
            if read(package) is None:
                return _version(found)
    top = read(package)
    source = top or read(module)  # A namespace package has no source of its own.
    if source is None:
        return None
    root = os.path.normpath(source.path[: -len(source.name)])
    beside = _whose_files(list(metadata.distributions(name=name, path=[root])))
    if beside and beside.read_text("RECORD"):
        return _version(beside)
    # Metadata of a checkout dates from its last build, and the source may have moved on.
    editable = (d for d in metadata.distributions(name=name) if _points_at(d, source.path))
    stated, is_real = _stated(top.data if top else b"")
    return stated if is_real else _version(beside or next(editable, None)) or stated


def _version(distribution: metadata.Distribution | None) -> str | None:
    if distribution is None:
        return None
    # `.version` would parse the whole description as an email, which takes milliseconds.
    rest = (distribution.read_text("METADATA") or "").partition("\nVersion:")[2]
    return rest.partition("\n")[0].strip() or distribution.version


def _whose_files(candidates: list[metadata.Distribution]) -> metadata.Distribution | None:
    """`pip install --target --upgrade` replaces the files, and leaves the old metadata."""
    if len(candidates) < 2:
        return next(iter(candidates), None)
    import base64
    import csv

    records = {
        each: {(row[0], row[1]) for row in rows if row[1:] and row[0].endswith(".py")}
        for each in candidates
        for rows in [csv.reader((each.read_text("RECORD") or "").splitlines())]
    }
    shared = set.intersection(*records.values())

    def agreement(candidate: metadata.Distribution) -> int:
        score = 0
        for path, stated in sorted(records[candidate] - shared)[:_FILES_COMPARED]:
            score -= 1
            with suppress(OSError, ValueError):
                algorithm, _, expected = stated.partition("=")
                with open(str(candidate.locate_file(path)), "rb") as file:
                    digest = hashlib.file_digest(file, algorithm).digest()
                score += 2 * (base64.urlsafe_b64encode(digest).decode().rstrip("=") == expected)
        return score

    def installed_at(candidate: metadata.Distribution) -> float:
        files = (each for each in candidate.files or () if each.name == "RECORD")
        return max((os.path.getmtime(each.locate()) for each in files), default=0)

    best = max(scores := list(map(agreement, candidates)))
    tied = [each for each, score in zip(candidates, scores, strict=True) if score == best]
    return max(tied, key=installed_at) if tied[1:] else tied[0]


def _stated(data: bytes) -> tuple[str | None, bool]:
    """`__version__`, and whether it is more than a placeholder for the build, or a fallback."""
    found = re.search(rb"""\n__version__\b[^=\n]*=\s*["'](\d[\w.+!-]*)["']""", b"\n" + data)
    if not found:
        return None, False
    is_placeholder = re.match(rb"(0(\.0)*|9{3,}(\.[09]+)*)(?!\.?\d)", found[1])
    rebinding = rb"(?m)^\s*(__version__\s*=[^=]|from .* import .*\b__version__\s*(#.*)?$)"
    return found[1].decode(), not (is_placeholder or re.search(rebinding, data[found.end() - 1 :]))


def _holds(distribution: metadata.Distribution, package: str) -> bool:
    listed = f"\n{distribution.read_text('RECORD')}\n{distribution.read_text('top_level.txt')}\n"
    return any(f"\n{package}{end}" in listed for end in ("/", ".py,", "\n"))


def _points_at(distribution: metadata.Distribution, path: str) -> bool:
    """Whether this is an editable installation of the project that holds `path` (PEP 610)."""
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin.get("dir_info", {}).get("editable"):
        return False
    project = os.path.realpath(url2pathname(urlsplit(origin["url"]).path))
    return os.path.realpath(path).startswith(project + os.sep)
