"""How often `rewriter audit` is right: see docs/reference/audit-accuracy.md.

Nothing here imports rewriter, so the truth cannot share a mistake with what it measures.
"""
