"""How long a command waits for an index. It stands apart, since the client is slow to import."""

from enum import Enum, auto


class Patience(Enum):
    """Whatever the choice, an index that gives no answer is replaced by what the cache has."""

    # pip's timeout and retries, for releases that the user has asked for.
    FULL = auto()
    # For releases that a command can do without: a short timeout, and no retry. A host that has
    # once stalled or refused the connection is not asked again.
    BRIEF = auto()
    # No request is made. Local folders are still read.
    OFFLINE = auto()
