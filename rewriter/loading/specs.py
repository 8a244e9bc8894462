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

from rewriter.errors import RewriteError
from rewriter.loading import providers
from rewriter.model import Transform

_IN_FILE = re.compile(r"(.*\.py)(?::([^/\\]+))?", re.IGNORECASE | re.DOTALL)


def load(specs: Iterable[str]) -> list[Transform]:
    """The transforms that these arguments name, each once."""
    found: dict[str, Transform] = {}
    for spec in specs:
        if in_file := _IN_FILE.fullmatch(spec):
            transforms = _from_file(Path(in_file[1]), in_file[2])
        elif ":" in spec:
            transforms = [providers.at(spec, _attribute)]
        elif Path(f"{spec}.py").is_file() and spec not in providers.names():
            raise RewriteError(f"there is no transform named {spec!r}; did you mean {spec}.py?")
        else:
            transforms = [providers.by_name(spec)]
        for transform in transforms:
            if found.setdefault(transform.name, transform) != transform:
                raise RewriteError(f"two different transforms are named {transform.name}")
    return list(found.values())


def is_file(spec: str) -> bool:
    return _IN_FILE.fullmatch(spec) is not None


def from_folder(spec: str, folder: str) -> str:
    """The same argument, for a process that works in another folder than this one."""
    return os.path.join(folder, os.path.expanduser(spec)) if is_file(spec) else spec


def _attribute(spec: str) -> object:
    # An entry point could not name a module such as my-patches, which Python can import.
    module, _, name = spec.partition(":")
    return attrgetter(name)(importlib.import_module(module))


def _from_file(given: Path, chosen: str | None) -> list[Transform]:
    path = given.expanduser().resolve()
    if not path.is_file():
        raise RewriteError(f"there is no file {given}")
    # So that it can import the modules beside it, and its edits can import from it.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = _module_name(path)
    if name not in sys.modules:
        spec = importlib.util.spec_from_loader(name, loader := SourceFileLoader(name, str(path)))
        assert spec is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # From the source: a .pyc would hide an edit made within the same second.
            exec(loader.source_to_code(path.read_bytes(), path), vars(sys.modules[name]))
        except Exception as error:
            del sys.modules[name]
            frames = traceback.extract_tb(error.__traceback__)
            line = "".join([f":{f.lineno}" for f in frames if f.filename == str(path)][-1:])
            raise RewriteError(f"{given}{line}: {type(error).__name__}: {error}") from error
    values = list(vars(sys.modules[name]).values())
    values += (item for value in list(values) if isinstance(value, list | tuple) for item in value)
    transforms = [value for value in values if isinstance(value, Transform)]
    if not transforms:
        raise RewriteError(f"{given} assigns no Transform to a name")
    if chosen is None:
        return transforms
    if isinstance(variable := vars(sys.modules[name]).get(chosen), Transform):
        return [variable]
    if named := [transform for transform in transforms if transform.name == chosen]:
        return named
    raise RewriteError(
        f"{given}: {providers.unknown('transform', chosen, [t.name for t in transforms])}"
    )


def _module_name(path: Path) -> str:
    """The name under which `import` would give this file, or else one that hides no module."""
    if path.stem.isidentifier() and path.stem != "__main__":
        spec = importlib.util.find_spec(path.stem)
        if spec and spec.origin and Path(spec.origin).resolve() == path:
            return path.stem
    return f"<transforms in {path}>".replace(".", "_")
