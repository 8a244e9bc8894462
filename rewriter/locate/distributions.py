"""Which installed distribution a module really came from.

Metadata found by name alone may describe another copy than the one that is imported, as when a
checkout on `PYTHONPATH` hides an installed release. Modules that only rare cases need are imported
where they are used, for the sake of a warm start.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from importlib import metadata

from rewriter.locate.source import Source

_FILES_COMPARED = 20
_STATED_VERSION = rb"""\n__version__\b[^=\n]*=\s*["'](?P<version>\d[\w.+!-]*)["']"""
_PLACEHOLDER = r"(0(\.0)*|9{3,}(\.[09]+)*)(?!\.?\d)"  # As 0.0.0 or 999, which a build fills in.
_VERSION_SET_AGAIN = rb"(?m)^\s*(__version__\s*=[^=]|from .* import .*\b__version__\s*(#.*)?$)"


def canonical(name: str) -> str:
    """A distribution's name as PEP 503 spells it: "Some_Lib" becomes "some-lib"."""
    return re.sub(r"[-_.]+", "-", name).lower()


def names_for(package: str) -> Iterator[str]:
    """The distributions that may hold a top-level package, the likeliest first."""
    yield canonical(package)
    yield from map(canonical, metadata.packages_distributions().get(package, ()))


def version(name: str, module: str, read: Callable[[str], Source | None]) -> str | None:
    """The version of the copy of distribution `name` that is imported beside `module`.

    `read` gives the source of a module, as the import system would find it. The first of these that
    is there decides:

    1. The metadata that an installer put beside the package's files.
    2. A `__version__` in the package's source that looks final.
    3. The metadata of a checkout's last build, or of its editable installation.
    4. Any other `__version__`.
    """
    package = module.partition(".")[0]
    # First, which package's files to look at. A distribution may be named unlike its package.
    if canonical(package) != name:
        by_name = next(iter(metadata.distributions(name=name)), None)
        if by_name is None or not _holds(by_name, package):
            # It is another distribution than the module's own, so look for its package.
            package = name.replace("-", "_")
            if read(package) is None:  # No files to go by, so its metadata has to be trusted.
                return _version_of(by_name)
    top = read(package)
    source = top or read(module)  # A namespace package has no source of its own.
    if source is None:
        return None
    # The folder that holds the top-level package, such as site-packages.
    root = os.path.normpath(source.path[: -len(source.name)])
    beside = _describing_the_files(list(metadata.distributions(name=name, path=[root])))
    if beside and beside.read_text("RECORD"):  # Only an installer writes that.
        return _version_of(beside)
    # So it is a checkout. Its metadata dates from its last build, and the source may have moved on.
    stated = re.search(_STATED_VERSION, b"\n" + top.data) if top else None
    if stated and _is_final(stated):
        return stated["version"].decode()
    built = _version_of(beside or _editable_installation(name, source.path))
    if built is None and stated:
        return stated["version"].decode()
    return built


def _version_of(distribution: metadata.Distribution | None) -> str | None:
    """The version in a distribution's metadata. None if there is no distribution."""
    if distribution is None:
        return None
    # `.version` would parse the whole description as an email, which takes milliseconds.
    _, _, rest = (distribution.read_text("METADATA") or "").partition("\nVersion:")
    line, _, _ = rest.partition("\n")
    return line.strip() or distribution.version


def _is_final(stated: re.Match[bytes]) -> bool:
    """Whether a `__version__ = "..."` is neither a placeholder nor a fallback for a later one."""
    if re.match(_PLACEHOLDER, stated["version"].decode()):
        return False
    return re.search(_VERSION_SET_AGAIN, stated.string[stated.end() :]) is None


def _holds(distribution: metadata.Distribution, package: str) -> bool:
    """Whether a distribution lists a top-level package, as a folder, a file or by name."""
    # RECORD has lines such as "pkg/a.py,HASH,SIZE" or "pkg.py,HASH,SIZE", top_level.txt "pkg".
    listed = f"\n{distribution.read_text('RECORD')}\n{distribution.read_text('top_level.txt')}\n"
    return any(f"\n{package}{end}" in listed for end in ("/", ".py,", "\n"))


def _editable_installation(name: str, path: str) -> metadata.Distribution | None:
    """The editable installation of the project that holds the file at `path` (PEP 610)."""
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    for distribution in metadata.distributions(name=name):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable"):
            project = os.path.realpath(url2pathname(urlsplit(origin["url"]).path))
            if os.path.realpath(path).startswith(project + os.sep):
                return distribution
    return None


def _describing_the_files(candidates: list[metadata.Distribution]) -> metadata.Distribution | None:
    """Of several releases' metadata in one folder, that of the files which are there.

    `pip install --target --upgrade` replaces the files, and leaves the old metadata. So each
    candidate's recorded hashes are held against the files. In a tie, the last one installed wins.
    """
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    records = {candidate: _recorded_hashes(candidate) for candidate in candidates}
    shared = set.intersection(*records.values())

    def agreement(candidate: metadata.Distribution) -> int:
        # Only hashes in which the candidates differ tell them apart. A right one scores 1, a wrong
        # one -1.
        telling = sorted(records[candidate] - shared)[:_FILES_COMPARED]
        return sum(1 if _has_hash(candidate, path, stated) else -1 for path, stated in telling)

    scores = {candidate: agreement(candidate) for candidate in candidates}
    best = [candidate for candidate in candidates if scores[candidate] == max(scores.values())]
    return best[0] if len(best) == 1 else max(best, key=_installed_at)


def _recorded_hashes(distribution: metadata.Distribution) -> set[tuple[str, str]]:
    """The path and the hash of each Python file that a distribution's RECORD lists."""
    import csv

    hashes = set()
    for row in csv.reader((distribution.read_text("RECORD") or "").splitlines()):
        match row:
            case [path, stated, *_] if path.endswith(".py"):
                hashes.add((path, stated))
    return hashes


def _has_hash(distribution: metadata.Distribution, path: str, stated: str) -> bool:
    """Whether a file has the hash that RECORD states, in the form "sha256=BASE64"."""
    import base64

    algorithm, _, expected = stated.partition("=")
    try:
        with open(str(distribution.locate_file(path)), "rb") as file:
            digest = hashlib.file_digest(file, algorithm).digest()
    except (OSError, ValueError):
        return False
    return base64.urlsafe_b64encode(digest).decode().rstrip("=") == expected


def _installed_at(distribution: metadata.Distribution) -> float:
    """When its RECORD was written, which an installer does last. 0 if it has none."""
    records = (file for file in distribution.files or () if file.name == "RECORD")
    return max((os.path.getmtime(record.locate()) for record in records), default=0)
