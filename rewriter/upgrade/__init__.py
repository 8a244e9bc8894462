"""`rewriter upgrade`: mends a project's own files for a library's new release.

Each module in `mends/` follows one kind of upstream change, and registers itself in `mend_table`.
"""
