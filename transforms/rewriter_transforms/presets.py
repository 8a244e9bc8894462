"""The searches behind `rewriter find --masks` and `--fp32`."""

import ast
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rewriter_transforms import fp32_search, mask_search


class _Preset(NamedTuple):
    summary: str
    may_hold: Callable[[str], bool]
    sites: Callable[..., Iterable[tuple[ast.AST, bool | None]]]


MASKS = _Preset(
    "boolean-mask indexing, and whether static-masks handles it",
    mask_search.may_hold,
    mask_search.sites,
)
FP32 = _Preset(
    "fp32 output wrappers, and upcasts of whole logits", fp32_search.may_hold, fp32_search.sites
)
