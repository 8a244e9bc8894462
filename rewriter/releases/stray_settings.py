"""Settings that were meant to choose an index, but are misspelt or stand where uv reads none.

uv passes over most of them, with a warning or without. Doing the same would read a public package
in place of the user's own, so here they are errors:

    index_url = "..."     in uv.toml: `index_url` is not read; did you mean `index-url`?
    [[tool.uv.index]]     in uv.toml: `tool.uv.index` is not read; write it as `index`

Any other unknown key is left alone, since a later uv may know it.
"""

import difflib
from collections.abc import Collection

from rewriter.errors import RewriteError
from rewriter.releases.settings_table import SettingsTable

# The settings that say where packages lie.
_LOCATIONS = ("index", "index-url", "extra-index-url", "find-links", "no-index")
# Those that are read at the top of uv.toml and in `[tool.uv]`.
_SETTINGS = frozenset({
    *_LOCATIONS, "index-strategy", "proxy-index", "no-sources", "no-sources-package",
    "torch-backend", "keyring-provider",
})  # fmt: skip
_PIP_SETTINGS = _SETTINGS - {"index", "proxy-index"}
_ANY_SETTING = _SETTINGS | {"sources"}  # Only a pyproject.toml may have `sources`.
_TABLES = frozenset({"index", "proxy-index", "sources"})  # These have headings of their own.
_INDEX_KEYS = frozenset(
    {"name", "url", "default", "explicit", "format", "ignore-error-codes", "authenticate"}
)
# Settings of uv that look like the ones above, and choose no index.
_LOOKALIKES = frozenset({"emit-index-url", "emit-index-annotation", "emit-find-links"})
# What an index is called elsewhere. These count only as a whole key.
_SYNONYMS = frozenset({"url", "mirror", "registry", "repository", "indices"})
# The tables under which a setting ends up by mistake: those of pyproject.toml and of pip.conf, and
# one that may just stand above it. Other tables may have packages as keys, such as `llama-index`.
_WRONG_TABLES = frozenset({"tool", "uv", "global", "install", "workspace"})
_LEAST_LIKENESS = 0.8  # By difflib. "indx" and "defualt" reach it.


def check_uv_toml(file: SettingsTable) -> None:
    """Raise `RewriteError` if a uv.toml has a stray setting."""
    _check_settings(file, _SETTINGS)


def check_pyproject(file: SettingsTable) -> None:
    """Raise `RewriteError` if a pyproject.toml has a stray setting of uv."""
    tool_uv = file.table("tool").table("uv")
    _check_settings(tool_uv, _ANY_SETTING)
    # `[[index]]` as in uv.toml, `[[uv.index]]` and `[[tools.uv.index]]`.
    for table in (file, _inner(file, "uv"), _inner(_inner(file, "tools"), "uv")):
        for key in table.values:
            if key in _ANY_SETTING:
                raise _stray(table, key, f"write it as `{tool_uv.spelling(key)}`")


def check_hidden(tool_uv: SettingsTable, uv_toml: SettingsTable) -> None:
    """Raise if a uv.toml that names no index hides one in the `[tool.uv]` beside it."""
    if any(_locations_in(table) for table in (uv_toml, uv_toml.table("pip"))):
        return  # It is meant to take their place.
    for table in (tool_uv, tool_uv.table("pip")):
        for key in _locations_in(table):
            raise _stray(table, key, "the uv.toml beside it hides it, so move it there")


def _locations_in(table: SettingsTable) -> list[str]:
    """The keys by which a table gives locations for all packages. An `explicit` index is none."""
    keys = [key for key in _LOCATIONS if table.values.get(key)]
    if "index" in keys and all(index.get("explicit", bool) for index in table.tables("index")):
        keys.remove("index")
    return keys


def _check_settings(top: SettingsTable, known: Collection[str]) -> None:
    """Check the table with uv's settings, whose right keys are `known`, and the tables in it."""
    _check_keys(top, known, top)
    _check_keys(top.table("pip"), _PIP_SETTINGS, top)
    for index in top.tables("index"):
        for key in index.values:
            meant = _nearest(key, _INDEX_KEYS)
            if meant is not None and meant != key:
                raise _stray(index, key, f"did you mean `{meant}`?")
        # A setting that is written below `[[index]]` becomes a key of that table.
        _check_keys(index, _INDEX_KEYS, top)


def _check_keys(table: SettingsTable, known: Collection[str], top: SettingsTable) -> None:
    """Raise for a key that is not `known` in this table, but is or resembles a setting of `top`."""
    for key in table.values:
        if key in known or key in _LOOKALIKES:
            continue
        is_misplaced_pip = key == "pip" and table is not top
        if key in _WRONG_TABLES or is_misplaced_pip:
            _check_keys(_inner(table, key), (), top)
        elif advice := _advice(key, table, top):
            raise _stray(table, key, advice)


def _advice(key: str, table: SettingsTable, top: SettingsTable) -> str | None:
    """What to write in place of a key that is not read. None if it has no bearing on indexes."""
    meant = _nearest(key, _ANY_SETTING)
    if meant is None:
        if "index" in key.lower() or key.lower() in _SYNONYMS:
            return f"declare an index with `[[{top.spelling('index')}]]`"
        return None
    if meant == "sources" and not top.prefix:
        return "write it as `tool.uv.sources` in pyproject.toml"
    if table is top:
        return f"did you mean `{meant}`?"
    if meant in _TABLES:
        return f"write it as `{top.spelling(meant)}`"
    if top.prefix:
        return f"put `{meant}` right under `[tool.uv]`"
    return f"put `{meant}` at the top of the file, above all tables"


def _nearest(key: str, known: Collection[str]) -> str | None:
    """The known key that `key` is, or is a misspelling of."""
    plain = key.lower().replace("_", "-")
    matches = difflib.get_close_matches(plain, known, n=1, cutoff=_LEAST_LIKENESS)
    return matches[0] if matches else None


def _inner(table: SettingsTable, key: str) -> SettingsTable:
    """The table under a key that is not uv's, and so may hold anything. Else an empty one."""
    if isinstance(table.values.get(key), dict):
        return table.table(key)
    return table.nested({})


def _stray(table: SettingsTable, key: str, advice: str) -> RewriteError:
    return table.error(f"`{table.spelling(key)}` is not read; {advice}")
