"""Locates, edits and compiles for a transform, behind the cache. Dry runs stop here."""
