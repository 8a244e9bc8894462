"""`rewriter audit`: a project's patches are found in its source, and judged against a library's."""
