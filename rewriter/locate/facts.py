"""What one module's own statements say of a name or an entry, whatever other modules say."""

from rewriter.model import Value


class Facts(Value):
    """Plain data, since the cache keeps it."""

    is_bound: bool | None  # By any statement, imports included. None: only on some paths.
    doubt: str  # Why it may be there, or not, all the same.
    kind: str | None  # The `Kind` that its definitions give it. None if it has none here.
    alias_of: str | None = None  # If its first definition is `name = other.name`: "other.name".
    is_always_alias: bool = False  # Whether any further definitions say the same.
    made_by: str | None = None  # For `name = Class(...)` at the module's top: "Class".
    is_read_only: bool = False  # Whether it is a table that takes no new entries.
    # For "Class.name": the decorators and the metaclass of that class, which may add names to it.
    class_makers: tuple[str, ...] = ()
