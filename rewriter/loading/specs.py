"""Transforms as a command line gives them: a name, `file.py[:NAME]`, or `module:attribute`."""

import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from rewriter.errors import RewriteError
from rewriter.loading import providers
from rewriter.model import Transform

_IN_FILE = re.compile(r"(?P<file>.*\.py)(?::(?P<name>[^/\\]+))?", re.IGNORECASE | re.DOTALL)


def load(specs: Iterable[str]) -> list[Transform]:
    """The transforms that these arguments name, each once."""
    by_name: dict[str, Transform] = {}
    for spec in specs:
        for transform in _load_one(spec):
            namesake = by_name.setdefault(transform.name, transform)
            if namesake != transform:
                raise RewriteError(f"two different transforms are named {transform.name}")
    return list(by_name.values())


def is_file(spec: str) -> bool:
    """Whether an argument has the form `file.py` or `file.py:NAME`."""
    return _IN_FILE.fullmatch(spec) is not None


def from_folder(spec: str, folder: str) -> str:
    """Makes an argument that was meant for `folder` work in any working directory."""
    if is_file(spec):
        return os.path.join(folder, os.path.expanduser(spec))
    return spec


def _load_one(spec: str) -> list[Transform]:
    """The transforms for one argument: `file.py[:NAME]`, `module:attribute`, or a plain name."""
    if in_file := _IN_FILE.fullmatch(spec):
        return _from_file(Path(in_file["file"]), in_file["name"])
    if ":" in spec:
        return [providers.transform_at(spec, resolve=_import_attribute)]
    # The user may have left the ".py" off a file's name.
    if Path(f"{spec}.py").is_file() and spec not in providers.names():
        raise RewriteError(f"there is no transform named {spec!r}; did you mean {spec}.py?")
    return [providers.by_name(spec)]


def _import_attribute(spec: str) -> object:
    # An entry point could not name a module such as my-patches, which Python can import.
    module, _, name = spec.partition(":")
    return attrgetter(name)(importlib.import_module(module))


def _from_file(file: Path, chosen: str | None) -> list[Transform]:
    """All the transforms in a file, or those whose variable or whose own name is `chosen`."""
    namespace = vars(_import_file(file))
    transforms = _transforms_among(list(namespace.values()))
    if not transforms:
        raise RewriteError(f"{file} assigns no Transform to a name")
    if chosen is None:
        return transforms
    variable = namespace.get(chosen)
    if isinstance(variable, Transform):
        return [variable]
    named = [transform for transform in transforms if transform.name == chosen]
    if not named:
        known = [transform.name for transform in transforms]
        raise RewriteError(f"{file}: {providers.no_such_name('transform', chosen, known)}")
    return named


def _transforms_among(values: list[object]) -> list[Transform]:
    """The values that are transforms, and then the transforms in those that are lists or tuples."""
    transforms = [value for value in values if isinstance(value, Transform)]
    for value in values:
        if isinstance(value, list | tuple):
            transforms.extend(item for item in value if isinstance(item, Transform))
    return transforms


def _import_file(file: Path) -> ModuleType:
    """Runs a file as a module, unless this process has done so already."""
    path = file.expanduser().resolve()
    if not path.is_file():
        raise RewriteError(f"there is no file {file}")
    # So that it can import the modules beside it, and its edits can import from it.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = _module_name(path)
    if name in sys.modules:
        return sys.modules[name]
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        # From the source: a .pyc would hide an edit made within the same second.
        exec(loader.source_to_code(path.read_bytes(), path), vars(module))
    except Exception as error:
        del sys.modules[name]
        line = _failing_line(error, path)
        place = str(file) if line is None else f"{file}:{line}"
        raise RewriteError(f"{place}: {type(error).__name__}: {error}") from error
    return sys.modules[name]  # A module may put something else in its own place.


def _failing_line(error: Exception, path: Path) -> int | None:
    """The last line of the file at `path` in an error's traceback, if it has one."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == str(path):
            return frame.lineno
    return None


def _module_name(path: Path) -> str:
    """The name under which `import` would give this file, or else one that hides no module."""
    if path.stem.isidentifier() and path.stem != "__main__":
        spec = importlib.util.find_spec(path.stem)
        if spec and spec.origin and Path(spec.origin).resolve() == path:
            return path.stem
    # A dot would make it look like a module inside a package.
    return f"<transforms in {path}>".replace(".", "_")
