"""The transforms that ship with rewriter, and the helpers that their new code calls."""

from rewriter_transforms.fp32_outputs import without_fp32_outputs

__all__ = ["without_fp32_outputs"]
