"""The transforms that ship with rewriter, and the helpers that their new code calls.

Every start of rewriter imports this package, so it imports its own modules only on demand.
"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rewriter_transforms.dpo.fp32_outputs import without_fp32_outputs

__all__ = ["without_fp32_outputs"]

# New code imports its helpers through the modules in `aliases/`, as in
# `from rewriter_transforms.lm_heads import call_head`. Those lines stand in users' golden files and
# in libraries that were patched with a diff, so they must work wherever the helpers' files lie.
__path__.append(os.path.join(__path__[0], "aliases"))


def __getattr__(name: str) -> object:
    """Import `without_fp32_outputs` when it is first asked for."""
    if name != "without_fp32_outputs":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from rewriter_transforms.dpo.fp32_outputs import without_fp32_outputs

    return without_fp32_outputs
