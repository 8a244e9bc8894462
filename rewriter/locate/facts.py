"""What one module's own statements say of a name or an entry, whatever other modules say."""

from rewriter.model import Value


class Facts(Value):
    """The facts about one name or entry. They are plain data, since the cache keeps them."""

    is_bound: bool | None  # By any statement, imports included. None: only on some paths.
    doubt: str  # Why `is_bound` may not tell whether the name exists at run time. Often empty.
    kind: str | None  # A `Kind`'s value. None if no `def`, `class` or assignment here defines it.
    alias_of: str | None = None  # If its first definition is `name = other.name`: "other.name".
    is_always_alias: bool = False  # Whether any further definitions say the same.
    is_read_only: bool = False  # Whether it is a table that takes no new entries.
    # For "Class.name": the decorators and the metaclass of that class, which may add names to it.
    class_makers: tuple[str, ...] = ()
