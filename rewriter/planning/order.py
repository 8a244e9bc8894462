"""The order of transforms: by `after`, then as they came."""

from collections.abc import Iterable

from rewriter.errors import RewriteError
from rewriter.model import ALL_OTHERS, Transform


def ordered(transforms: Iterable[Transform]) -> list[Transform]:
    """One that comes after all others waits for all that it can wait for."""
    waiting = sorted(transforms, key=lambda transform: ALL_OTHERS in transform.after)
    done = []
    while any(transform.after for transform in waiting):
        names = {transform.name for transform in waiting}
        ready = (index for index, each in enumerate(waiting) if names.isdisjoint(each.after))
        if (index := next(ready, None)) is None:
            raise RewriteError(f"after= has a cycle: {_cycle(waiting)}")
        done.append(waiting.pop(index))
    return done + waiting


def _cycle(stuck: list[Transform]) -> str:
    by_name = {transform.name: transform for transform in stuck}
    path = [stuck[0].name]
    while path[-1] not in path[:-1]:
        path.append(next(name for name in by_name[path[-1]].after if name in by_name))
    return " after ".join(path[path.index(path[-1]) :])
