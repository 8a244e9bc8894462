"""The order of transforms: by `after`, then as they came."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from rewriter.errors import RewriteError
from rewriter.model.transform import ALL_OTHERS, Transform

T = TypeVar("T")


def ordered(items: Iterable[T], transform: Callable[[T], Transform]) -> list[T]:
    """`after="*"` marks a general transform, which waits for all that it can wait for."""
    waiting = sorted(items, key=lambda item: ALL_OTHERS in transform(item).after)
    if not any(transform(item).after for item in waiting):
        return waiting
    done = []
    while waiting:
        names = {transform(item).name for item in waiting}
        ready = (i for i, item in enumerate(waiting) if names.isdisjoint(transform(item).after))
        index = next(ready, None)
        if index is None:
            raise RewriteError(f"after= has a cycle: {_cycle(list(map(transform, waiting)))}")
        done.append(waiting.pop(index))
    return done


def _cycle(stuck: list[Transform]) -> str:
    by_name = {transform.name: transform for transform in stuck}
    path = [stuck[0].name]
    while path[-1] not in path[:-1]:
        path.append(next(name for name in by_name[path[-1]].after if name in by_name))
    return " after ".join(path[path.index(path[-1]) :])
