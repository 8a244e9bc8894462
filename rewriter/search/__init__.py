"""Searching source for code of a shape: which files, which parts of each, and what is sought."""
