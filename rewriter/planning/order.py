"""The order in which transforms are applied."""

from collections.abc import Iterable

from rewriter.errors import RewriteError
from rewriter.model import ALL_OTHERS, Transform


def ordered(transforms: Iterable[Transform]) -> list[Transform]:
    """Sorts transforms so that each comes after the transforms that its `after=` names.

    Otherwise they keep their order. A transform with `after="*"` comes after all that do not
    themselves wait for it. Raises `RewriteError` for a cycle.
    """
    # Those with `after="*"` go to the end. The sort is stable, so the rest keep their order.
    waiting = sorted(transforms, key=lambda transform: ALL_OTHERS in transform.after)
    done = []
    while any(transform.after for transform in waiting):
        done.append(waiting.pop(_index_of_first_ready(waiting)))
    return done + waiting


def _index_of_first_ready(waiting: list[Transform]) -> int:
    """The index of the first transform whose `after=` names nothing in `waiting`.

    If there is none, they wait for each other in a cycle, and `RewriteError` is raised.
    """
    names = {transform.name for transform in waiting}
    for index, transform in enumerate(waiting):
        if names.isdisjoint(transform.after):
            return index
    raise RewriteError(f"after= has a cycle: {' after '.join(_cycle(waiting))}")


def _cycle(stuck: list[Transform]) -> list[str]:
    """The names along a cycle of `after=`, such as ["a", "b", "a"].

    Each transform in `stuck` waits for some transform in `stuck`, so following `after=` from any of
    them must come to a name for the second time.
    """
    by_name = {transform.name: transform for transform in stuck}
    path: list[str] = []
    name = stuck[0].name
    while name not in path:
        path.append(name)
        name = next(awaited for awaited in by_name[name].after if awaited in by_name)
    # The names before the first repeated one only lead into the cycle.
    return [*path[path.index(name) :], name]
