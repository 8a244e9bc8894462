"""Transforms as changes to a library's own files."""
