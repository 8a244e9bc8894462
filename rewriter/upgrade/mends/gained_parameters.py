"""Mend: a parameter was added. An override or a wrapper takes it, and hands it on."""

import ast
import inspect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from rewriter.audit.checks.flaws import Way
from rewriter.audit.checks.signature import Mismatch
from rewriter.audit.reading.places import Place
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import Override
from rewriter.changes.pointers import default_of
from rewriter.locate.objects.argument_fit import Callee, Fault, Passed
from rewriter.locate.parameters import Parameter
from rewriter.locate.syntax import dotted_name
from rewriter.upgrade.comma_list import argument_list, parameter_list
from rewriter.upgrade.mend_table import Turn, mend
from rewriter.upgrade.outcomes import CannotMendError, Mended
from rewriter.upgrade.own_callers import OwnCall, own_calls
from rewriter.upgrade.own_replacement import OwnReplacement, installed_at
from rewriter.upgrade.site_index import SiteIndex
from rewriter.upgrade.user_file import TextEdit, UserFiles

_STAR = inspect.Parameter.VAR_POSITIONAL
_STARS = inspect.Parameter.VAR_KEYWORD
_REST = "kwargs"


@dataclass
class _Additions:
    """What a function gains."""

    positional: dict[int, Parameter] = field(default_factory=dict)  # By their places upstream.
    by_keyword: list[Parameter] = field(default_factory=list)
    takes_rest: bool = False  # As `**kwargs`.
    required: list[str] = field(default_factory=list)  # Those for which upstream has no default.

    @property
    def parameters(self) -> list[Parameter]:
        return [*self.positional.values(), *self.by_keyword]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.parameters] + ([f"**{_REST}"] if self.takes_rest else [])


@mend(Turn.ADDED_PARAMETERS)
def take_parameter(row: Row, files: UserFiles) -> Mended | None:
    finding = row.judgement.finding
    if not isinstance(finding, Mismatch):
        return None
    if finding.flaw.way is Way.OVERLOOKS:  # A parameter of that name would only hide the fault.
        raise CannotMendError(f'rename its key "{finding.flaw.instead}" by hand')
    lacked = finding.flaw.names if finding.flaw.way is Way.LACKS else ()
    names: list[str] = []
    edits: list[TextEdit] = []
    fails_on_baseline = False
    for installed in installed_at(row, files):
        additions = _additions(installed, lacked)
        if additions.names:
            _refuse_doubtful(installed, additions, files)
            _refuse_own_calls_without(installed, additions.required, files)
            fails_on_baseline |= _is_refused_by(installed.before, additions)
            names += additions.names
            edits += _in_header(installed, additions)
            for call in installed.original_calls:
                edits += _in_call(installed, additions, call)
    if not names:
        return None
    summary = f"takes {_quoted(names)}, and hands that on"
    if names == [f"**{_REST}"]:
        return Mended(summary, tuple(edits), works_on_baseline=True)
    return Mended(summary, tuple(edits), works_on_baseline=False if fails_on_baseline else None)


def _is_refused_by(original: Callee, additions: _Additions) -> bool:
    if not original.is_clear or original.has(_STAR) or original.has(_STARS):
        return False
    taken = original.keywords | original.handled
    return any(each.name not in taken for each in additions.parameters)


def _quoted(names: list[str]) -> str:
    return " and ".join(f"`{name}`" for name in dict.fromkeys(names))


def _additions(installed: OwnReplacement, lacked: tuple[str, ...]) -> _Additions:
    """Upstream's new parameters, and old ones that the library has only now begun to pass."""
    own, before, after = installed.own, installed.before, installed.after
    own_names = {each.name for each in own.parameters}
    old_names = {each.name for each in before.parameters}
    order = _as_upstream_names(installed)
    known = own_names | set(order)
    additions = _Additions()
    for index, parameter in enumerate(after.parameters):
        is_new = parameter.name not in old_names or parameter.name in lacked
        if parameter.kind in (_STAR, _STARS) or parameter.name in known or not is_new:
            continue
        if parameter.default is None:
            additions.required.append(parameter.name)
        earlier = [each.name for each in after.parameters[:index]]
        is_positional = parameter in after.positional
        is_covered = is_positional and own.has(_STAR) and index >= len(order)
        if is_covered or not _has_plain_default(parameter):
            additions.takes_rest = not own.has(_STARS)
        elif is_positional and order[:index] == earlier:
            order.insert(index, parameter.name)
            additions.positional[index] = parameter
        elif not own.has(_STARS):
            additions.by_keyword.append(parameter)
    if after.has(_STARS) and not own.has(_STARS):
        is_passed = any(name.isidentifier() and name not in after.keywords for name in lacked)
        additions.takes_rest |= is_passed or not before.has(_STARS)
    if additions.names:
        _refuse_losses(installed, additions.names)
    return additions


def _as_upstream_names(installed: OwnReplacement) -> list[str]:
    """The function's positional parameters. It may have names of its own for upstream's."""
    old_names = [each.name for each in installed.before.positional]
    upstream = installed.after.keywords | installed.before.keywords
    return [
        old_names[index] if index < len(old_names) and each.name not in upstream else each.name
        for index, each in enumerate(installed.own.positional)
    ]


def _has_plain_default(parameter: Parameter) -> bool:
    """Any other default names things in the library's module. `**kwargs` leaves it to upstream."""
    nodes = ast.walk(parameter.default) if parameter.default else ()
    return not any(isinstance(node, ast.Name) for node in nodes)


def _refuse_losses(installed: OwnReplacement, gained: list[str]) -> None:
    """Where `timeout` went and `timeout_ms` came, nothing was just added."""
    new_names = {each.name for each in installed.after.parameters}
    taken = {*_as_upstream_names(installed), *installed.own.keywords}
    old = (each for each in installed.before.parameters if each.kind not in (_STAR, _STARS))
    if lost := [each.name for each in old if each.name in taken - new_names]:
        raise CannotMendError(
            f"upstream has lost {_quoted(lost)} and gained {_quoted(gained)}, and nothing shows"
            " that they mean the same: decide how the one becomes the other"
        )


def _refuse_doubtful(installed: OwnReplacement, additions: _Additions, files: UserFiles) -> None:
    name, gained = installed.function.name, _quoted(additions.names)
    if not installed.original_calls:
        raise CannotMendError(
            f"{name} is not seen to call what it stands in for, and to take {gained} and ignore"
            " that would hide the fault: decide what it should do with it"
        )
    for added in additions.names:
        installed.refuse_if_taken(added.lstrip("*"))
    needed = [each.name for each in additions.parameters]
    for callee in [*installed.other_originals(), *installed.in_own_bases(files)]:
        if not callee.has(_STARS) and not callee.keywords.issuperset(needed):
            raise CannotMendError(
                f"it would hand {gained} to {callee.home}, which does not take that: mend that one"
                " first, or give each a function of its own"
            )
    count = len(installed.own.positional)
    first = min(additions.positional, default=count)
    for call in own_calls(installed, files) if first < count else ():
        if _positional_count(installed, call.node) > first or _has_star(call.node):
            raise CannotMendError(
                f"{gained} would move an argument that {call.place} may pass by position:"
                " pass that one by keyword"
            )


def _refuse_own_calls_without(
    installed: OwnReplacement, required: list[str], files: UserFiles
) -> None:
    """The project's own calls of the function have no value for a new, required parameter."""
    for call in own_calls(installed, files) if required else ():
        given = {keyword.arg for keyword in call.node.keywords}
        lacking = [name for name in required if name not in given]
        if lacking and not _is_reported(installed, call):
            calls = "calls" if call.is_sure else "may call"
            raise CannotMendError(
                f"upstream now requires {_quoted(lacking)}, and {call.place} {calls}"
                f" {installed.function.name} without that: decide what to pass there"
            )


def _is_reported(installed: OwnReplacement, call: OwnCall) -> bool:
    """Whether a call is a broken site itself, or is that of `super()` in a broken override."""
    index = installed.context.shared(SiteIndex)
    if index.broken_uses.intersection(index.calls(call.file.path, call.node)):
        return True
    place = Place(call.file.path, call.node.lineno)
    overrides = (site.function for site in index.broken_uses if isinstance(site, Override))
    is_in_namesake = any(e.name == installed.function.name and e.has(place) for e in overrides)
    return is_in_namesake and ast.unparse(call.node.func).startswith("super(")


def _in_header(installed: OwnReplacement, additions: _Additions) -> Iterator[TextEdit]:
    parameters = parameter_list(installed.file, installed.node)
    texts = parameters.texts()
    named = [n for n, text in enumerate(texts) if text != "/" and not text.startswith("*")]
    stars = [n for n, text in enumerate(texts) if text.startswith("*")]
    places = named[len(installed.receivers) :][: len(installed.own.positional)]
    places.append(stars[0] if stars else len(texts))
    at_end = len(texts) - 1 if installed.own.has(_STARS) else len(texts)

    inserted: dict[int, list[str]] = {}
    for count, (index, parameter) in enumerate(additions.positional.items()):
        inserted.setdefault(places[index - count], []).append(_declared(parameter))
    if additions.by_keyword:
        marker = [] if stars and stars[0] < at_end else ["*"]
        inserted.setdefault(at_end, []).extend([*marker, *map(_declared, additions.by_keyword)])
    if additions.takes_rest:
        inserted.setdefault(at_end, []).append(f"**{_REST}")
    for index, new in inserted.items():
        yield from parameters.insert(index, new)


def _declared(parameter: Parameter) -> str:
    return f"{parameter.name}={default_of(parameter)}" if parameter.default else parameter.name


def _in_call(
    installed: OwnReplacement, additions: _Additions, call: ast.Call
) -> Iterator[TextEdit]:
    """By keyword, unless the call has later arguments by position."""
    _refuse_other_callee(installed, additions, call)
    arguments = argument_list(installed.file, call)
    count = _positional_count(installed, call)
    offset = len(list(itertools.takewhile(_is_plain, call.args))) - count
    inserted: dict[int, list[str]] = {}
    by_keyword = list(additions.by_keyword)
    done = 0  # How many were put in by position.
    for index, parameter in additions.positional.items():
        needs_position = _has_star(call) or parameter.name not in installed.after.keywords
        if index - done < count or (needs_position and index - done == count):
            inserted.setdefault(index - done + offset, []).append(parameter.name)
            done += 1
        elif needs_position:
            raise CannotMendError(f"line {call.lineno} has no place for `{parameter.name}`")
        else:
            by_keyword.append(parameter)
    texts = arguments.texts()
    unpacked = (index for index, text in enumerate(texts) if text.startswith("**"))
    at_end = next(unpacked, len(texts))
    for parameter in sorted(by_keyword, key=installed.after.parameters.index):
        inserted.setdefault(at_end, []).append(f"{parameter.name}={parameter.name}")
    if additions.takes_rest:
        inserted.setdefault(len(texts), []).append(f"**{_REST}")
    for index, new in inserted.items():
        yield from arguments.insert(index, new)


def _refuse_other_callee(installed: OwnReplacement, additions: _Additions, call: ast.Call) -> None:
    """`Base.step(self)` may skip the class that has gained the parameter."""
    context, names = installed.context, tuple(each.name for each in additions.parameters)
    if given := [keyword.arg for keyword in call.keywords if keyword.arg in names]:
        raise CannotMendError(f"line {call.lineno} sets `{given[0]}` itself: decide which wins")
    keywords = tuple(name for name in names if name in installed.after.keywords)
    for site in context.shared(SiteIndex).calls(installed.file.path, call):
        called = context.now.thing(site.path) if site.path[-1] == installed.target_name else None
        fit = (
            context.now.surface.callees.fit(called, Passed(0, keywords, True, True))
            if called
            else None
        )
        if fit and fit.misfit and fit.misfit.fault is Fault.UNEXPECTED:
            raise CannotMendError(
                f"{fit.misfit.callee.home}, which it calls, does not take"
                f" {_quoted(list(fit.misfit.names))}: decide what it should do with that"
            )


def _positional_count(installed: OwnReplacement, call: ast.Call) -> int:
    """The arguments before any `*args`, without the instance."""
    plain = list(itertools.takewhile(_is_plain, call.args))
    is_bound = ast.unparse(call.func).startswith("super(")
    has_receiver = bool(plain) and not is_bound and dotted_name(plain[0]) in installed.receivers
    return len(plain) - 1 if has_receiver else len(plain)


def _is_plain(argument: ast.expr) -> bool:
    return not isinstance(argument, ast.Starred)


def _has_star(call: ast.Call) -> bool:
    return not all(map(_is_plain, call.args))
