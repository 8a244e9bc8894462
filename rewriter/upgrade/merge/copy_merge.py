"""The merge of one copy, in its file: the three texts, and what their names mean."""

import ast
import functools
from collections.abc import Callable

from rewriter.derive.pair import Copy, Original
from rewriter.model import Target
from rewriter.upgrade.merge import portable_text
from rewriter.upgrade.merge.call_fit import is_served_as_before
from rewriter.upgrade.merge.clashes import Why
from rewriter.upgrade.merge.copy_surroundings import CopySurroundings
from rewriter.upgrade.merge.function_merge import FunctionMerge
from rewriter.upgrade.merge.markers import OWN_LABEL, with_markers
from rewriter.upgrade.merge.trio import Trio

# A copy in conflict is merged again in each round of an upgrade.
_merge_of = functools.lru_cache(maxsize=64)(FunctionMerge)


class CopyMerge:
    """The constructor does the work. If there are no `clashes`, `text` can replace the copy.

    It then needs `imports`.
    """

    def __init__(
        self, copy: Copy, base: Original, upstream: Original, is_patched: Callable[[Target], bool]
    ) -> None:
        """`is_patched` tells whether the project gives a library's global another value."""
        self._copy = copy
        self._upstream = upstream
        self._surroundings = CopySurroundings(copy, upstream, is_patched)
        old = portable_text.with_absolute_imports(base.function)
        new = portable_text.with_absolute_imports(upstream.function)
        new = portable_text.without_unusable_types(new, old, self._is_usable_type)
        self._merge = _merge_of(Trio(old, copy.text, new))
        needs = self._surroundings.needs(self._merge)
        self._lines_keep_meaning = not needs.clashes
        self.text = self._merge.text
        self.imports = needs.imports
        self.clashes = self._merge.clashes + needs.clashes

    def marked(self) -> str:
        """The merge for a person to finish, with git's markers around all that is not sure."""
        own = self._merge.without_clashes if self._lines_keep_meaning else self._copy.text
        if own == self.text:  # Each line has merged, and the clash is one of the whole.
            own = self._copy.text
        return with_markers(own, self.text, OWN_LABEL, str(self._upstream.release or "upstream"))

    def serves(self, call: ast.Call) -> bool:
        """Whether a call of the copy means the same after the merge."""
        has_receiver = isinstance(call.func, ast.Attribute) and self._upstream.function.is_method
        return is_served_as_before(call, self._merge, has_receiver=has_receiver)

    def _is_usable_type(self, annotation: ast.expr) -> bool:
        was_never_evaluated = portable_text.defers_types(self._upstream.function.source)
        if was_never_evaluated and not portable_text.defers_types(self._copy.source):
            return False
        names = (node.id for node in ast.walk(annotation) if isinstance(node, ast.Name))
        return not any(isinstance(self._surroundings.need_for(name), Why) for name in names)
