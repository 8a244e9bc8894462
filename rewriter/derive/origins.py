"""Which definition, in which release, a copy was made from."""

from collections.abc import Callable, Iterable

from rewriter.derive.differences import Comparison
from rewriter.derive.headers import Header
from rewriter.derive.imitation import Copy, Original
from rewriter.derive.shapes import Code, Numbering
from rewriter.errors import RewriteError
from rewriter.locate import Function, Library, find_definitions, find_functions
from rewriter.model import Target
from rewriter.patterns import Tree
from rewriter.planning import whereabouts

_OBSTACLE = 10  # What a change of the `def` line weighs, in words of code.

# What a patch makes of one definition, or None if it does not fit that.
Copier = Callable[[Function], Copy | None]


def originals(library: Library, target: Target) -> list[Original]:
    return [Original(target, function, library) for function in find_functions(library, target)]


def absence(library: Library, target: Target) -> RewriteError:
    if find_definitions(library, target):
        return RewriteError(f"{target} is no function: only a `def` can be edited")
    if not library.has(target.package):
        return RewriteError(f"{target.package} is not installed: give --release or --history")
    return RewriteError(whereabouts.missing(library, target))


def likest(
    releases: Iterable[list[Original]], copier: Copier
) -> tuple[Copy, Original, Original] | None:
    """The copy, and the first and last of the releases in a row that have what is likest to it.

    `releases` has the definitions in each, the newest release first.
    """
    numbering = Numbering()
    best: tuple[Copy, Original, Original] | None = None
    least, shape, is_running = (0, 0), None, False
    for candidates in releases:
        was_running, is_running = is_running, False
        for original in candidates:
            if (copy := copier(original.function)) is None:
                continue
            old, new = (Code(Tree(each.text), numbering) for each in (original.function, copy))
            own = old.number(old.tree.function)
            if best and was_running and own == shape:
                best, is_running = (copy, original, best[2]), True
            elif not best or (copy.function and own != shape):
                obstacles = list(Header(old, new, is_method=False).obstacles())
                # By words first: the nodes of a changed expression count in full, so that a
                # shorter one would seem nearer.
                words = len(old.words(old.body.essence) ^ new.words(new.body.essence))
                distance = words + _OBSTACLE * len(obstacles), Comparison(old, new).distance
                if not best or distance < least:
                    best, least, shape, is_running = (copy, original, original), distance, own, True
        # A string patch is the same change wherever it holds, so the newest release will do.
        if best and not best[0].function and not is_running:
            break
    return best
