"""The reasons for which a merge is not clean."""

from dataclasses import dataclass
from enum import Enum

from rewriter.wording import shortened

_QUOTED_WIDTH = 60


class Why(Enum):
    """Each value words a clash, with `{}` for its subject."""

    BOTH_CHANGED = "the copy and upstream have both changed {}"
    BOTH_INSERTED = "the copy has code of its own where upstream has added {}"
    DOUBLED = "the copy and upstream have each added {}, in different places"
    REVIVED = "one side has removed {}, and the other has moved it"
    BOTH_RENAMED = "the copy and upstream have each renamed {}"
    USED_AS_KEY = "upstream has renamed {}, which the copy also uses as a string"
    NO_PYTHON = "the changes to {} together are not valid Python"
    REMOVED_UPSTREAM = "the copy reads {}, which upstream has removed or no longer always sets"
    REMOVED_IN_COPY = "upstream reads {}, which the copy has removed or does not always set"
    UNREACHED = "one side now leaves before the other's {} is reached"
    TWO_VARIABLES = "the copy and upstream each use the name {} for something else"
    OWN_CALLEE = "the copy calls its own {}, which does not take upstream's new arguments"
    OTHER_MEANING = "upstream's lines use {}, which means something else in the copy"
    NOT_IMPORTABLE = "upstream's lines use {}, which no import can give to the copy"


@dataclass(frozen=True)
class Clash:
    why: Why
    subject: str  # A name, or some code.

    def __str__(self) -> str:
        code = shortened(" ".join(self.subject.split()), _QUOTED_WIDTH)
        return self.why.value.format(f"`{code}`")
