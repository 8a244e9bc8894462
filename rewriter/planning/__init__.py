"""Locates, edits and compiles for a transform, behind the cache. Dry runs stop here.

Start at `planner.py`. A `Planner` finds a `Subject` for each definition that a part targets, makes
an `Attempt` of the part on it, and turns that into a `Decision`.

Modules are imported inside functions wherever a warm start can do without them: all that edits or
compiles, all that explains a failure, and what only bindings or redirects need.
"""
