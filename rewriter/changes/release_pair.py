"""Two releases of a library, and the questions about what differs between them."""

import functools

from rewriter.changes.change import CodeChange, Gone, ParameterChange
from rewriter.changes.parameter_changes import compare_functions
from rewriter.locate import Definition, Function, Library, definitions_named, fingerprint
from rewriter.locate.excerpt import excerpts_behind
from rewriter.locate.lazy_packages import is_named_nowhere
from rewriter.locate.meaning import Kind, Meaning
from rewriter.locate.resolver import Resolver
from rewriter.locate.syntax import FunctionNode, parse_statement
from rewriter.model import Target


class ReleasePair:
    """Compares a judged release with its baseline, and remembers the answers.

    A target may be spelled as a project would: through re-exports, aliases and subclasses. Each
    answer is None where nothing differs, and also where source cannot tell. Any method raises
    `DriftError` if it meets a file that this Python cannot parse.
    """

    def __init__(self, baseline: Library, judged: Library) -> None:
        self.baseline = baseline
        self.judged = judged
        self._old = Resolver(baseline)
        self._new = Resolver(judged)
        self.gone = functools.cache(self._gone)
        self.parameters = functools.cache(self._parameters)
        self.code_differs = functools.cache(self._code_differs)

    def _gone(self, target: Target) -> Gone | None:
        """Whether the baseline has a module (an empty `qualname`) or a name, and the other not."""
        if self.baseline.has(target.module) and not self.judged.has(target.module):
            return Gone(target, removed=Target(target.module, ""))
        if not target.qualname:
            return None
        is_absent = self._new.resolve(target).exists is False
        if is_absent or (not target.container and is_named_nowhere(self.judged, target)):
            before = self._old.resolve(target)
            if before.exists or before.home:
                return Gone(target, removed=target)
        return None

    def _parameters(self, target: Target) -> ParameterChange | None:
        """How the parameters of a function or a method differ."""
        old = _definitions(self.baseline, _meaning(self._old, target))
        new = _definitions(self.judged, _meaning(self._new, target))
        if not old or not new or not isinstance(old[-1], Function):
            return None
        before, after = parse_statement(old[-1].text), parse_statement(new[-1].text)
        if not isinstance(before, FunctionNode) or not isinstance(after, FunctionNode):
            return None
        return compare_functions(new[-1].target, before, after)

    def _code_differs(self, target: Target) -> bool | None:
        """Whether the code behind a name differs. None unless both releases show that code."""
        before, after = _meaning(self._old, target), _meaning(self._new, target)
        if Kind.VALUE in (before.kind, after.kind):
            old_digests = [each.digest for each in excerpts_behind(self.baseline, target)]
            new_digests = [each.digest for each in excerpts_behind(self.judged, target)]
            return old_digests != new_digests if old_digests and new_digests else None
        old = [each.text for each in _definitions(self.baseline, before)]
        new = [each.text for each in _definitions(self.judged, after)]
        if not old or not new:
            return None
        return old != new and list(map(_digest, old)) != list(map(_digest, new))

    def code(self, target: Target) -> CodeChange | None:
        """The change of the code behind a name, if `code_differs`."""
        if not self.code_differs(target):
            return None
        return CodeChange(_meaning(self._new, target).home or target)


def _meaning(resolver: Resolver, target: Target) -> Meaning:
    return resolver.through_aliases(resolver.resolve(target))


def _definitions(library: Library, meaning: Meaning) -> list[Definition]:
    source = library.source(meaning.home.module) if meaning.home else None
    if source is None or meaning.home is None:
        return []
    named = definitions_named(source, meaning.home.qualname)
    return [definition for definition in named if definition.is_targetable]


def _digest(text: str) -> str:
    return fingerprint.digest(parse_statement(text), in_class=False)
