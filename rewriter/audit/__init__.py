"""`rewriter audit`: a project's patches are found in its source, and judged against a library's."""

from rewriter import cache

cache.identify_tools()  # Now, while the files are those that are being imported.
