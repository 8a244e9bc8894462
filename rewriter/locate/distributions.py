"""Which installed distribution a module really came from.

Metadata found by name alone may describe another copy than the one that is imported, as when a
checkout on `PYTHONPATH` hides an installed release. Modules that only rare cases need are imported
where they are used, for the sake of a warm start.
"""

import functools
import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata

from rewriter.locate.source import Source

_FILES_COMPARED = 20  # How many files are hashed, at most, to check one release's metadata.
_OPENING_LENGTH = 1024  # Characters. METADATA has the version among its first lines.
# A line such as `__version__ = "1.2"`.
_STATED_VERSION = rb"""\n__version__\b[^=\n]*=\s*["'](?P<version>\d[\w.+!-]*)["']"""
_PLACEHOLDER = r"(0(\.0)*|9{3,}(\.[09]+)*)(?!\.?\d)"  # As 0.0.0 or 999, which a build fills in.
# A line that assigns or imports `__version__`.
_VERSION_SET_AGAIN = rb"(?m)^\s*(__version__\s*=[^=]|from .* import .*\b__version__\s*(#.*)?$)"


def canonical(name: str) -> str:
    """A distribution's name as PEP 503 spells it: "Some_Lib" becomes "some-lib"."""
    return re.sub(r"[-_.]+", "-", name).lower()


def names_for(package: str) -> Iterator[str]:
    """The distributions that may hold a top-level package, the likeliest first."""
    yield canonical(package)
    yield from map(canonical, _distributions_by_package(_state_of_path()).get(package, ()))


@functools.lru_cache(maxsize=1)
def _distributions_by_package(state_of_path: object) -> Mapping[str, list[str]]:
    """Lists all installed distributions, which is slow. The argument only keys the `lru_cache`."""
    return metadata.packages_distributions()


def _state_of_path() -> tuple[tuple[str, int], ...]:
    """Each folder on `sys.path` with its modification time, which an installation changes."""
    state = []
    for entry in sys.path:
        with suppress(OSError):  # Not every entry exists.
            folder = os.path.abspath(entry)
            state.append((folder, os.stat(folder).st_mtime_ns))
    return tuple(state)


def version(name: str, module: str, read: Callable[[str], Source | None]) -> str | None:
    """The version of distribution `name` that a program would really import. None if unknown.

    `module` is the module being patched, which usually belongs to that distribution. `read` gives
    a module's source, as the import system would find it. The first of these that exists decides:

    1. The metadata that an installer put beside the package's files.
    2. A `__version__` in the package's source that looks final.
    3. The metadata of a checkout's last build, or of its editable installation.
    4. Any other `__version__`.
    """
    package = module.partition(".")[0]
    # Choose the package whose files to look at. Its name may differ, as `yaml` does from PyYAML.
    if canonical(package) != name:
        by_name = next(iter(metadata.distributions(name=name)), None)
        if by_name is None or not _provides(by_name, package):
            # `module` does not belong to this distribution, so guess the package from `name`.
            package = name.replace("-", "_")
            if read(package) is None:  # No files to go by, so its metadata has to be trusted.
                return _version_of(by_name)
    package_source = read(package)
    source = package_source or read(module)  # A namespace package has no source of its own.
    if source is None:
        return None
    local_metadata = _metadata_in(source.root, name)
    if _is_from_installer(local_metadata):
        return _version_of(local_metadata)
    # So it is a checkout. Its metadata dates from its last build, and the source may have moved on.
    stated = re.search(_STATED_VERSION, b"\n" + package_source.data) if package_source else None
    if stated and _is_final(stated):
        return stated["version"].decode()
    built_version = _version_of(local_metadata or _editable_installation(name, source.path))
    if built_version is None and stated:
        return stated["version"].decode()
    return built_version


def installed_version(name: str, root: str) -> str | None:
    """The version of distribution `name` that an installer has put in a folder, if there is one."""
    distribution = _metadata_in(root, name)
    return _version_of(distribution) if _is_from_installer(distribution) else None


def _metadata_in(root: str, name: str) -> metadata.Distribution | None:
    return _pick_current_metadata(list(metadata.distributions(name=name, path=[root])))


def _is_from_installer(distribution: metadata.Distribution | None) -> bool:
    # Only an installer writes RECORD.
    return distribution is not None and bool(_opening(distribution, "RECORD"))


def _version_of(distribution: metadata.Distribution | None) -> str | None:
    """The version in a distribution's metadata. None if there is no distribution."""
    if distribution is None:
        return None
    # `.version` would parse the whole description as an email, which takes milliseconds.
    _, _, rest = _opening(distribution, "METADATA").partition("\nVersion:")
    line, line_end, _ = rest.partition("\n")
    if line_end and line.strip():
        return line.strip()
    return distribution.version


def _opening(distribution: metadata.Distribution, filename: str) -> str:
    """At least the start of a metadata file, which can be large. Empty if there is no such file."""
    # `read_text` can only read a whole file, and nothing public tells where the file is.
    folder = getattr(distribution, "_path", None)
    if isinstance(folder, os.PathLike):  # Not in a zip file.
        with suppress(OSError), open(os.path.join(folder, filename), encoding="utf-8") as file:
            return file.read(_OPENING_LENGTH)
    return distribution.read_text(filename) or ""


def _is_final(stated: re.Match[bytes]) -> bool:
    """Whether a matched `__version__ = "..."` is no placeholder, and no later line replaces it."""
    if re.match(_PLACEHOLDER, stated["version"].decode()):
        return False
    rest_of_file = stated.string[stated.end() :]
    return re.search(_VERSION_SET_AGAIN, rest_of_file) is None


def _provides(distribution: metadata.Distribution, package: str) -> bool:
    """Whether a distribution lists a top-level package, as a folder, a file or by name."""
    # RECORD has lines such as "pkg/a.py,HASH,SIZE" or "pkg.py,HASH,SIZE", top_level.txt "pkg".
    listed = f"\n{distribution.read_text('RECORD')}\n{distribution.read_text('top_level.txt')}\n"
    return any(f"\n{package}{end}" in listed for end in ("/", ".py,", "\n"))


def _editable_installation(name: str, path: str) -> metadata.Distribution | None:
    """The editable installation of `name` whose project folder contains `path`, if there is one.

    `pip install -e` records that folder in `direct_url.json` (PEP 610).
    """
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    for distribution in metadata.distributions(name=name):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable"):
            project = os.path.realpath(url2pathname(urlsplit(origin["url"]).path))
            if os.path.realpath(path).startswith(project + os.sep):
                return distribution
    return None


def _pick_current_metadata(candidates: list[metadata.Distribution]) -> metadata.Distribution | None:
    """Of several releases' metadata in one folder, picks the one that fits the files on disk.

    `pip install --target --upgrade` replaces the files, and leaves the old metadata. So each
    candidate's recorded hashes are compared with the files. In a tie, the last one installed wins.
    """
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    hashes = {candidate: _recorded_hashes(candidate) for candidate in candidates}
    shared = set.intersection(*hashes.values())

    def score(candidate: metadata.Distribution) -> int:
        """Adds 1 for each file that has the recorded hash, and -1 for each file that does not."""
        # A hash that all candidates record cannot tell them apart.
        compared = sorted(hashes[candidate] - shared)[:_FILES_COMPARED]
        return sum(1 if _has_hash(candidate, path, stated) else -1 for path, stated in compared)

    scores = {candidate: score(candidate) for candidate in candidates}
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
