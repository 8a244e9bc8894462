"""Transforms as a command line gives them: a name, `file.py[:NAME]`, or `module:attribute`."""

import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from rewriter.errors import RewriteError
from rewriter.loading import providers
from rewriter.model import Transform

_IN_FILE = re.compile(r"(?P<file>.*\.py)(?::(?P<name>[^/\\]+))?", re.IGNORECASE | re.DOTALL)


def load(specs: Iterable[str]) -> list[Transform]:
    """Loads the transforms that these command-line arguments name, each once.

    Raises `RewriteError` if two different transforms have the same name.
    """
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
    """Resolves the path in a `file.py` argument against `folder`. Other arguments stay as is."""
    if is_file(spec):
        return os.path.join(folder, os.path.expanduser(spec))
    return spec


def _load_one(spec: str) -> list[Transform]:
    """The transforms for one argument: `file.py[:NAME]`, `module:attribute`, or a plain name."""
    if in_file := _IN_FILE.fullmatch(spec):
        return _from_file(Path(in_file["file"]), in_file["name"])
    if ":" in spec:
        return [providers.transform_at(spec)]
    # The user may have left the ".py" off a file's name.
    if Path(f"{spec}.py").is_file() and spec not in providers.names():
        raise RewriteError(f"there is no transform named {spec!r}; did you mean {spec}.py?")
    return [providers.by_name(spec)]


def _from_file(file: Path, chosen: str | None) -> list[Transform]:
    """Runs a file, and returns the transforms in its globals.

    `chosen` is the NAME in `file.py:NAME`. It selects the transform in the variable of that name,
    or else the transforms that are themselves so named. None selects all.
    """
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
    """The transforms among these values, followed by those inside any list or tuple among them."""
    transforms = [value for value in values if isinstance(value, Transform)]
    for value in values:
        if isinstance(value, list | tuple):
            transforms.extend(item for item in value if isinstance(item, Transform))
    return transforms


def _import_file(file: Path) -> ModuleType:
    """Runs a file as a module and returns it. A file that has been run before is not run again.

    The file's folder is added to `sys.path`. An exception from the file becomes a `RewriteError`.
    """
    path = file.expanduser().resolve()
    if not path.is_file():
        raise RewriteError(f"there is no file {file}")
    # The file may import the modules beside it, and an edit's `imports=` may name the file.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = _module_name(path)
    if name not in sys.modules:
        try:
            _run_as_module(path, name)
        except Exception as error:
            line = _failing_line(error, path)
            place = str(file) if line is None else f"{file}:{line}"
            raise RewriteError(f"{place}: {type(error).__name__}: {error}") from error
    return sys.modules[name]  # A module may put something else in its own place.


def _run_as_module(path: Path, name: str) -> None:
    """Runs a file as the module `sys.modules[name]`. If the file raises, that entry is removed."""
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        # `loader.exec_module` could use a .pyc, which misses a change made within the same second.
        code = loader.source_to_code(path.read_bytes(), path)
        exec(code, vars(module))
    except Exception:
        del sys.modules[name]
        raise


def _failing_line(error: Exception, path: Path) -> int | None:
    """The line number of the traceback's innermost frame in the file at `path`, if it has one."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == str(path):
            return frame.lineno
    return None


def _module_name(path: Path) -> str:
    """The key in `sys.modules` for a file of transforms.

    For /app/fixes.py that is "fixes", if `import fixes` would find this very file. Otherwise it is
    "<transforms in /app/fixes_py>", which cannot hide a real module.
    """
    if _is_found_by_import(path):
        return path.stem
    # A dot would make it look like a module inside a package.
    return f"<transforms in {path}>".replace(".", "_")


def _is_found_by_import(path: Path) -> bool:
    """Whether `import NAME` would load the file at `path`, which is called NAME.py."""
    if not path.stem.isidentifier() or path.stem == "__main__":
        return False
    spec = importlib.util.find_spec(path.stem)
    if spec is None or not spec.origin:
        return False
    return Path(spec.origin).resolve() == path
