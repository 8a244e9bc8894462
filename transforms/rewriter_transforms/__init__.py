"""The transforms that ship with rewriter, and the helpers that their new code calls."""

__all__: list[str] = []
