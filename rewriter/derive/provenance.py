"""Which definition, in which release, a copy was made from.

Against a later release, all that upstream has changed since would count as the user's edits.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rewriter.derive.comparison import Comparison
from rewriter.derive.headers import HeaderComparison
from rewriter.derive.numbering import NumberedFunction, Numbering
from rewriter.derive.pair import Copy, Original
from rewriter.errors import RewriteError
from rewriter.locate import Function, Library, find_definitions, find_functions
from rewriter.model import Target
from rewriter.patterns import Tree
from rewriter.planning import whereabouts

_DEVIATION_WORDS = 10  # A difference in the `def` line counts as this many differing words.


@dataclass(frozen=True)
class Provenance:
    """A copy, and the releases that it may have been made from.

    `oldest` and `newest` are the ends of a series of consecutive releases with the same function.
    """

    copy: Copy
    oldest: Original
    newest: Original


@dataclass(frozen=True, order=True)
class _Distance:
    """How far a copy is from one version of the original. The fields are compared in order."""

    # Words come first, and nodes only break a tie. All nodes of a changed expression count, so by
    # nodes a version would seem nearer just because its expression is shorter.
    words: int
    nodes: int


def originals(library: Library, target: Target) -> list[Original]:
    return [Original(target, function, library) for function in find_functions(library, target)]


def why_no_original(library: Library, target: Target) -> RewriteError:
    """The error for a target at which `originals` finds no function."""
    if find_definitions(library, target):
        return RewriteError(f"{target} is no function: only a `def` can be edited")
    if not library.has(target.package):
        return RewriteError(f"{target.package} is not installed: give --release or --history")
    return RewriteError(whereabouts.why_missing(library, target))


def trace(
    releases: Iterable[list[Original]], copy_for: Callable[[Function], Copy | None]
) -> Provenance | None:
    """Find the version of a function that a copy was most likely made from.

    `releases` has the function's definitions in each release, the newest release first. `copy_for`
    gives the copy that goes with a definition, or None if a string patch does not fit it. The
    answer is None if no definition has a copy.

    For a `def`, the version with the least distance from the copy wins, and on a tie the newer. For
    a string patch, the newest version that the patch fits wins. The answer names the series of
    consecutive releases that have the winning version. If releases 5, 4, 3, 2 and 1 have the
    versions A, B, B, C and B, and B wins, the series is from 3 to 4.
    """
    best = _BestVersion()
    newer_is_in_series = False  # Whether the release of the last iteration is in the best series.
    for definitions in releases:
        is_in_series = False
        for original in definitions:
            copy = copy_for(original.function)
            if copy is not None and best.offer(original, copy, is_adjacent=newer_is_in_series):
                is_in_series = True
        # A string patch makes the same edits wherever it fits, so stop where its series ends.
        if best.series is not None and best.series.copy.is_string_patch and not is_in_series:
            break
        newer_is_in_series = is_in_series
    return best.series


class _BestVersion:
    """The best version of a function so far, in a search from the newest release to the oldest."""

    def __init__(self) -> None:
        self.series: Provenance | None = None  # The releases that have the best version.
        self._numbering = Numbering()
        self._number: int | None = None  # A definition with this number is the same code.
        self._distance: _Distance | None = None  # From the copy.

    def offer(self, original: Original, copy: Copy, *, is_adjacent: bool) -> bool:
        """Let a definition extend the series or start a better one, and return whether it did.

        `is_adjacent` says whether the next newer release is in the series, so that there is no gap.
        """
        old = NumberedFunction(Tree(original.function.text), self._numbering)
        number = old.number(old.tree.function)
        if self.series is not None and number == self._number:  # The best version again.
            if is_adjacent:
                self.series = Provenance(copy, oldest=original, newest=self.series.newest)
            return is_adjacent
        if self.series is not None and copy.is_string_patch:
            return False  # A string patch stays with the first version that it fits.
        distance = _distance(old, NumberedFunction(Tree(copy.text), self._numbering))
        if self._distance is not None and distance >= self._distance:
            return False
        self.series = Provenance(copy, oldest=original, newest=original)
        self._number = number
        self._distance = distance
        return True


def _distance(old: NumberedFunction, new: NumberedFunction) -> _Distance:
    """How far a copy (`new`) is from one version of the original (`old`).

    The words are those that only one body has, plus a charge for each difference in the `def` line
    that no edit can make. The nodes are those that the bodies' differences remove and add.
    """
    deviations = HeaderComparison(old.tree, new.tree, is_method=False).deviations
    unshared = old.words(old.body.effective) ^ new.words(new.body.effective)
    return _Distance(
        words=len(unshared) + _DEVIATION_WORDS * len(deviations),
        nodes=Comparison(old, new).distance,
    )
