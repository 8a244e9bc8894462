"""What a module defines and imports. It is cached, so that most questions need no parsing."""

from typing import Any

from rewriter.model import Value


class Outline(Value):
    """A module's summary, which depends on its text alone and not on the module's name."""

    # For each definition: its class in `definition.py` by name, its qualified name, and the other
    # fields of that class. They stay plain data until `definitions_in` is asked for one.
    definitions: list[tuple[str, str, dict[str, Any]]]
    future_flags: int  # The compiler's flags for its `from __future__` imports.
    imported: tuple[str, ...]  # Every name that an import binds at module level.
    names: frozenset[str]  # Every name that running the module may bind.
    late_names: frozenset[str]  # Those that a function declares `global`.
    deleted: frozenset[str]  # Those in a `del` outside any function or class.
    # Those that one statement binds, which stands under no `if` or the like, and nothing deletes.
    settled: frozenset[str]
    # For each name that is bound only once, by an unconditional import: a statement that imports
    # just that name. `from a import b, c` gives {"b": "from a import b", "c": "from a import c"}.
    plain_imports: dict[str, str]
    # For each imported name, what is imported: `from .a import b as c` gives {"c": ".a.b"}.
    # Imports under `if TYPE_CHECKING` are included: a lazy package says there what its names are.
    origins: dict[str, str]
    # The names that are imported from one place or another, or are either imported or defined,
    # as by a `try` with a fallback. Source does not show which will count. "*" is among
    # them if that goes for its `import *` statements.
    ambiguous: frozenset[str]
    stars: list[str]  # The module of each `from module import *`, as written.
    binds_any: bool  # Whether it has an `import *` outside `if TYPE_CHECKING`, which may run.
    exported: frozenset[str] | None  # Its `__all__`, if that is written out and never changed.

    def is_ambiguous(self, name: str) -> bool:
        """Whether source leaves open which of several imports or definitions gives this name.

        A name that no statement binds can only come from an `import *`. Such a name is ambiguous if
        the star imports are, as when a `try` has one and its `except` another.
        """
        may_be_starred = name not in self.names
        return name in self.ambiguous or (may_be_starred and "*" in self.ambiguous)
