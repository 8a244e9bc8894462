"""Reads `Facts` about an entry of a dict, such as a registry, from the module that defines it.

This needs the syntax tree, and so runs only when the cache misses.
"""

import ast

from rewriter.locate.facts import Facts
from rewriter.locate.meaning import Kind
from rewriter.locate.source import Source
from rewriter.locate.statements import assigned_values, binders, classes_named, is_surely_bound
from rewriter.locate.syntax import last_name, shared_tree

_DICT_CLASSES = {"dict", "OrderedDict"}
_CHANGING_METHODS = {"update", "setdefault", "pop", "popitem", "clear", "__setitem__"}
_UNKNOWN_KEYS = "**"  # Stands for entries that are not written out, as in `{**other}`.

_Entries = dict[str, ast.expr]  # The values, by the code of their keys.


class EntryInModule:
    """The entry `qualname[key]`, among the statements of one module. `key` is code."""

    def __init__(self, source: Source, qualname: str, key: str) -> None:
        """Finds the entry's `values`: in the table's literals, then in `table[key] = value`."""
        self._source = source
        self._qualname = qualname
        self._key = key
        self._spelled = f"{qualname}[{key}]"
        self._tree = shared_tree(source.text)
        container, _, self._name = qualname.rpartition(".")
        if container:
            bodies = [cls.body for cls in classes_named(self._tree.body, container)]
        else:
            bodies = [self._tree.body]
        # For each statement that binds the table, the entries that it writes out. There are none
        # for `table = {}` or `table = load()`.
        self._tables = [_entries_of(node) for body in bodies for node in binders(body, self._name)]
        self.values = [table[key] for table in self._tables if key in table]
        self.values += assigned_values(binders(self._tree.body, self._spelled))

    def facts(self) -> Facts:
        """What this module's statements say of the entry.

        For the entry `T["a"]`:

            T = {"a": 1}                    bound
            T = {"a": 1}; T.pop(x)          perhaps bound (None), since T is changed
            T = {"b": 1}                    not bound
            T = {"b": 1, NAME: 2}           not bound, with the doubt that a key is computed
            T = load()                      not bound, with the doubt that T is not written out
        """
        is_written_out = bool(self._tables) and all(len(table) > 0 for table in self._tables)
        is_changed = is_written_out and any(map(self._may_change_entry, ast.walk(self._tree)))
        if not is_written_out:
            doubt = f"{self._qualname} is not written out as a dict with entries"
        elif is_changed:
            doubt = f"{self._source.name} changes {self._qualname} as it runs"
        elif self._may_be_under_another_key():
            doubt = f"some keys of {self._qualname} are computed"
        else:
            doubt = ""
        if not self.values:  # Neither in the table's text, nor by `table[key] = ...`.
            return Facts(is_bound=False, doubt=doubt, kind=None)
        # An `if` may make the table in several ways.
        is_in_every_table = is_written_out and all(self._key in table for table in self._tables)
        is_always_assigned = is_surely_bound(self._tree.body, self._spelled)
        if (is_in_every_table and not is_changed) or is_always_assigned:
            return Facts(is_bound=True, doubt=doubt, kind=Kind.VALUE.value)
        doubt = doubt or "it is there only under a condition"
        return Facts(is_bound=None, doubt=doubt, kind=Kind.VALUE.value)

    def _may_be_under_another_key(self) -> bool:
        """Whether a key that is spelled otherwise may equal ours, as `NAME` may equal "a"."""
        others = {key for table in self._tables for key in table} - {self._key}
        return not all(_are_different_keys(self._key, other) for other in others)

    def _may_change_entry(self, node: ast.AST) -> bool:
        """Whether a node may change this entry.

        A method such as `table.update` may. So may `table[k] = ...` and `del table[k]`, unless `k`
        is surely another key.
        """
        if isinstance(node, ast.Attribute):
            return node.attr in _CHANGING_METHODS and last_name(node.value) == self._name
        if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            is_this_table = last_name(node.value) == self._name
            return is_this_table and not _are_different_keys(self._key, ast.unparse(node.slice))
        return False


def _entries_of(statement: ast.stmt) -> _Entries:
    """The entries that `table = {...}` writes out. Empty for any other statement."""
    values = assigned_values([statement])
    return _written_entries(values[0]) if values else {}


def _written_entries(node: ast.expr) -> _Entries:
    """The values in `{...}`, `dict(...)` or `OrderedDict(...)`, by the code of their keys.

    The result is empty for any other expression.
    """
    entries = {}
    # In the tree, `**other` has None for its key or its keyword.
    if isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            entries[ast.unparse(key) if key else _UNKNOWN_KEYS] = value
    elif isinstance(node, ast.Call) and last_name(node.func) in _DICT_CLASSES:
        for keyword in node.keywords:
            entries[repr(keyword.arg) if keyword.arg else _UNKNOWN_KEYS] = keyword.value
        for argument in node.args:
            entries |= _entries_of_argument(argument)
    return entries


def _entries_of_argument(argument: ast.expr) -> _Entries:
    """The entries that `dict(argument)` has, where the argument is a dict or a list of pairs.

    Whatever is not written out in one of those forms is filed under `_UNKNOWN_KEYS`.
    """
    if not isinstance(argument, ast.List | ast.Tuple | ast.Set):
        return _written_entries(argument) or {_UNKNOWN_KEYS: argument}
    entries = {}
    for item in argument.elts:
        match item:
            case ast.Tuple([key, value]) | ast.List([key, value]):
                entries[ast.unparse(key)] = value
            case _:
                entries[_UNKNOWN_KEYS] = item
    return entries


def _are_different_keys(one: str, other: str) -> bool:
    """Whether two keys, given as code, are known to differ. False if they may be equal.

    Two different literals are taken to differ, and so are two members of one enum.
    """
    if one == other:
        return False
    # Keys such as `Color.RED` and `Color.BLUE` are taken for members of one enum.
    enum, dot, _ = one.rpartition(".")
    other_enum, _, _ = other.rpartition(".")
    if dot and enum == other_enum:
        return True
    return _is_literal(one) and _is_literal(other)


def _is_literal(code: str) -> bool:
    try:
        ast.literal_eval(code)
    except (SyntaxError, ValueError, TypeError):
        return False
    return True
