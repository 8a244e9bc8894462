"""The transforms that ship with rewriter, and the helpers that their new code calls."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rewriter_transforms.dpo.fp32_outputs import without_fp32_outputs

__all__ = ["without_fp32_outputs"]

# New code imports its helpers by the names in this folder. They stand in users' golden files and
# in libraries that were patched with a diff, so they stay wherever the helpers' own files move.
__path__.append(os.path.join(__path__[0], "aliases"))


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from rewriter_transforms.dpo import fp32_outputs  # Every start imports this package.

    return getattr(fp32_outputs, name)
