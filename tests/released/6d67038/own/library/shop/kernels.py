import enum
import functools
import sys

__all__ = ["eager", "fused", "LIMIT"]

LIMIT: int = 8
CEILING = LIMIT
LOW, HIGH = 1, 9


class Kind(enum.Enum):
    EAGER = 1
    FUSED = 2


def eager(x: float, scale=2) -> float:
    """A docstring does not count."""
    return x * scale


@functools.lru_cache(maxsize=4)
def fused(x, *, scale=3):
    return f"{x!r:>{scale}} and {scale}"


async def stream(rows):
    async for row in rows:
        yield row


if sys.platform == "win32":

    def clock():
        return 1
else:

    def clock():
        return 2


default = eager
fallback = default

BY_NAME = {"eager": eager, "alias": fallback, "inline": lambda x: -x, "size": 4 * 2**10}
BY_NAME["late"] = fused
BY_KIND = {Kind.EAGER: eager, Kind.FUSED: fused}
BY_KEYWORD = dict(first=eager, second=[1, 2])
