"""Tests for transforms. pytest has these as the fixtures `golden` and `undo_rewrites`."""

from rewriter.testing.golden import assert_golden
from rewriter.testing.isolation import undo_rewrites

__all__ = ["assert_golden", "undo_rewrites"]
