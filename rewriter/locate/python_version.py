"""Whether a release's metadata says that it needs another Python than this one."""

import sys

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from rewriter.locate.library import Library

# Without a suffix such as "rc1", which is how pip compares it with `Requires-Python`.
_THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}.{sys.version_info.micro}"


def unmet_python_requirement(library: Library, module: str) -> str | None:
    """Says that the `Requires-Python` of a module's release excludes this Python, or gives None.

    A value that does not parse is ignored, as pip ignores it.
    """
    stated = library.requires_python(module)
    if stated is None:
        return None
    try:
        allowed = SpecifierSet(stated)
    except InvalidSpecifier:
        return None
    if allowed.contains(_THIS_PYTHON):
        return None
    package, _, _ = module.partition(".")
    return f"{package} needs Python {allowed}, and this is Python {_THIS_PYTHON}"
