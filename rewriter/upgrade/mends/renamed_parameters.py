"""Mend: a parameter was renamed. Calls, overrides and replacements follow it."""

import ast
import functools
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace

from rewriter.audit.checks.call_arguments import CallRefused
from rewriter.audit.checks.context import Context
from rewriter.audit.reading.places import Place
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import Call
from rewriter.locate.objects.argument_fit import Callee, Fault, Passed
from rewriter.locate.objects.surface import Surface
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import FunctionNode, dotted_name, last_name, stored_names, string_of
from rewriter.model import Target
from rewriter.upgrade.mend_table import Turn, mend
from rewriter.upgrade.outcomes import CannotMendError, Mended
from rewriter.upgrade.own_callers import own_calls
from rewriter.upgrade.own_replacement import (
    OwnReplacement,
    call_of,
    installed_at,
    variables_of,
)
from rewriter.upgrade.site_index import SiteIndex
from rewriter.upgrade.successors import Successors
from rewriter.upgrade.user_file import Placed, TextEdit, UserFile, UserFiles

Renamings = dict[str, str]  # The new names by the old ones.


@mend(Turn.RENAMED_PARAMETERS)
def follow_parameter(row: Row, files: UserFiles) -> Mended | None:
    site, finding = row.judgement.site, row.judgement.finding
    if isinstance(site, Call) and isinstance(finding, CallRefused):
        return _of_call(site, row.context, files[site.place.file])
    renamed: Renamings = {}
    edits: list[TextEdit] = []
    notes: list[str] = []
    for installed in installed_at(row, files):
        for old, new in _renamings(installed).items():
            renamed[old] = new
            edits += _in_function(installed, old, new)
            edits += _in_its_calls(installed, files, old, new, notes)
            edits += _in_its_callers(installed, files, old, new)
    return Mended(_summary(renamed), tuple(edits), notes=tuple(notes)) if renamed else None


def _summary(renamed: Renamings) -> str:
    return "renamed " + " and ".join(f"`{old}` to `{new}`" for old, new in renamed.items())


def _respelled(file: UserFile, node: Placed, old: str, new: str) -> TextEdit:
    """For a name, a parameter or a keyword, all of which start with their name."""
    start = file.start(node)
    if not file.text.startswith(old, start):  # Python 3.11 gives wrong places in some f-strings.
        raise CannotMendError(f"`{old}` is now `{new}`: rename it by hand at line {node.lineno}")
    return TextEdit(file.path, start, start + len(old), new)


# Calls of the library


def _of_call(site: Call, context: Context, file: UserFile) -> Mended | None:
    before, after = context.then.thing(site.path), context.now.thing(site.path)
    passed = Passed(**asdict(site.arguments))
    then = context.then.surface.callees.fit(before, passed) if before else None
    if after is None or then is None:
        return None
    renamed: Renamings = {}
    # An audit would not judge the new keywords, which the baseline lacks. So they are tried here.
    while (now := context.now.surface.callees.fit(after, passed)) and now.misfit:
        if now.misfit.fault is not Fault.UNEXPECTED:
            if not renamed:
                return None
            raise CannotMendError(
                f"upstream has {_summary(renamed)}, but the call would still fail"
            )
        old = now.misfit.names[0]
        new = renamed[old] = _successor(old, then.callees, now.callees, context)
        if new in passed.keywords or new in renamed:
            raise CannotMendError(
                f"`{old}` is now `{new}`, which it passes too: decide which stays"
            )
        passed = replace(
            passed, keywords=tuple(renamed.get(each, each) for each in passed.keywords)
        )
    if not renamed:
        return None
    _refuse_unpacked(site, renamed, file)
    keywords = [each for call in _calls_at(site, context, file) for each in call.keywords]
    edits = [_respelled(file, k, k.arg, renamed[k.arg]) for k in keywords if k.arg in renamed]
    on_baseline = context.then.surface.callees.fit(before, passed) if before else None
    taken = {name for callee in then.callees for name in callee.keywords}
    works = None
    if on_baseline and on_baseline.surely_fails:
        works = False
    elif on_baseline and not on_baseline.misfit and taken.issuperset(renamed.values()):
        works = True
    return Mended(_summary(renamed), tuple(edits), works_on_baseline=works)


def _refuse_unpacked(site: Call, renamed: Renamings, file: UserFile) -> None:
    """The audit also knows the keywords in `f(**{"name": 1})`."""
    nodes = (spot.node for spot in file.expressions_at(site.place.line))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    spelled = {keyword.arg for call in calls for keyword in call.keywords}
    for old, new in renamed.items():
        if old not in spelled and None in spelled:
            raise CannotMendError(
                f"`{old}` is now `{new}`, and the call gets it through `**`: rename the key by hand"
            )


def _successor(
    name: str, before: tuple[Callee, ...], after: tuple[Callee, ...], context: Context
) -> str:
    """Each chain has what is called, and then each function that gets its `**kwargs`."""
    takers = [each for each in before if name in each.keywords | each.handled] or before
    for old in takers:
        same = [each for each in after if each.home == old.home]
        for new in same or after:
            if successor := context.first.shared(Successors).of(name, old, new):
                return successor
    raise CannotMendError(
        f"nothing shows what has taken the place of `{name}`: decide what to pass"
    )


def _calls_at(site: Call, context: Context, file: UserFile) -> list[ast.Call]:
    """The calls that a site is, unless they are also calls of something that has not changed."""
    index = context.shared(SiteIndex)
    nodes = [e.node for e in file.expressions_at(site.place.line) if isinstance(e.node, ast.Call)]
    calls = [node for node in nodes if site in index.calls(file.path, node)]
    partials = [node for node in nodes if last_name(node.func) == "partial" and node.args]
    if not calls and len(partials) == 1 and last_name(partials[0].args[0]) == site.path[-1]:
        return partials
    if len({ast.unparse(call.func) for call in calls}) > 1:
        calls = [call for call in calls if last_name(call.func) == site.path[-1]]
        rivals = [each for call in calls for each in index.calls(file.path, call)]
        rivals = [each for each in rivals if each.path[-1] == site.path[-1]]
    else:
        rivals = index.calls(file.path, calls[0]) if calls else []
    if len({ast.unparse(call.func) for call in calls}) != 1:
        raise CannotMendError("source does not show which call has the keyword: rename it by hand")
    if not index.broken_uses.issuperset(rivals):
        raise CannotMendError("the line also calls a function that has not changed: split it")
    return calls


# Overrides and replacements


def _renamings(installed: OwnReplacement) -> Renamings:
    lost = installed.before.keywords - installed.after.keywords
    own = (each.name for each in installed.own.parameters if each.name in lost)
    renamed = {old: new for old in own if (new := installed.successor(old))}
    for old, new in renamed.items():
        for original in installed.other_originals():
            if old in original.keywords:
                raise CannotMendError(
                    f"`{old}` is now `{new}`, but the function also stands in for {original.home},"
                    " where it is not: give each target a function of its own"
                )
    return renamed


def _in_function(installed: OwnReplacement, old: str, new: str) -> Iterator[TextEdit]:
    installed.refuse_if_taken(new)
    function, name = installed.node, installed.function.name
    for node in ast.walk(function):
        is_namespace = isinstance(node, ast.Call) and dotted_name(node.func) in ("locals", "vars")
        if string_of(node) == old or (is_namespace and not getattr(node, "args", None)):
            raise CannotMendError(
                f"`{old}` is now `{new}`, but {name} may use its name as a key: decide which"
                " of its strings mean the parameter"
            )
    parameter = next(each for each in ast.walk(function.args) if getattr(each, "arg", "") == old)
    assert isinstance(parameter, ast.arg)
    yield _respelled(installed.file, parameter, old, new)
    yield from (_respelled(installed.file, use, old, new) for use in _uses(function, old))


def _uses(function: FunctionNode | ast.Lambda, name: str) -> Iterator[ast.Name]:
    """A nested function with such a parameter keeps it. Any other variable can follow, unharmed."""
    nodes: list[ast.AST] = [*function.body] if isinstance(function.body, list) else [function.body]
    for node in nodes:  # The list grows as it is read.
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            yield from [node] if node.id == name else []
        elif isinstance(node, FunctionNode | ast.Lambda) and _takes(node, name):
            outside = [*node.args.defaults, *node.args.kw_defaults]
            children = [*filter(None, outside), *getattr(node, "decorator_list", [])]
        elif name in variables_of(node) or _binds_attribute(node, name):
            line = getattr(node, "lineno", function.lineno)
            raise CannotMendError(f"line {line} binds `{name}` anew: rename the parameter by hand")
        nodes += children


def _takes(function: FunctionNode | ast.Lambda, name: str) -> bool:
    return any(each.name == name for each in parameters_of(function.args))


def _binds_attribute(node: ast.AST, name: str) -> bool:
    statements = node.body if isinstance(node, ast.ClassDef) else []
    return any(
        name in stored_names(each) for each in statements if type(each) is not ast.FunctionDef
    )


def _in_its_calls(
    installed: OwnReplacement, files: UserFiles, old: str, new: str, notes: list[str]
) -> Iterator[TextEdit]:
    """The keywords by which it hands the value on. `**kwargs` would swallow an old one in silence.

    Beside the original, those calls follow that upstream's own function makes, and has changed so.
    """
    context = installed.context
    before = _keywords_passed(context.then.surface, installed.before)
    after = _keywords_passed(context.now.surface, installed.after)
    for call in map(call_of, installed.calls):
        called = dotted_name(call.func) or ""
        then, now = before.get(called, {}), after.get(called, {})
        for keyword in call.keywords:
            name = keyword.arg
            if name is None or old not in (name, dotted_name(keyword.value)):
                continue
            heirs = [each for each in now if each not in then and new in (each, now[each])]
            if call in installed.original_calls:
                # The mend of a base of the project's renames it, if that base follows at all.
                is_awaited = any(old in each.keywords for each in installed.in_own_bases(files))
                heirs = [new] if name == old and not is_awaited else []
            elif name not in then or name in now or old not in (name, then[name]):
                heirs = []
                if name == old and name not in now and called.split(".")[0] in installed.receivers:
                    notes.append(f"look whether `{called}` still takes `{old}`")
            if len(heirs) == 1:
                yield _respelled(installed.file, keyword, name, heirs[0])


def _keywords_passed(surface: Surface, function: Callee) -> dict[str, dict[str, str | None]]:
    """For each dotted name that a function calls: each keyword, and the name that it passes."""
    passed: dict[str, dict[str, str | None]] = {}
    for definition in surface.scopes.functions(function.home):
        for node in ast.walk(definition):
            if isinstance(node, ast.Call) and (called := dotted_name(node.func)):
                keywords = {each.arg: dotted_name(each.value) for each in node.keywords if each.arg}
                passed.setdefault(called, {}).update(keywords)
    return passed


def _in_its_callers(
    installed: OwnReplacement, files: UserFiles, old: str, new: str
) -> Iterator[TextEdit]:
    has_no_namesake = installed.context.shared(_namesake_test)
    home = installed.after.home
    for call in own_calls(installed, files, old):
        for keyword in call.node.keywords:
            if keyword.arg != old:
                continue
            name = last_name(call.node.func) or ""
            is_ignored = call.file.is_ignored(keyword.lineno)
            if is_ignored or not (call.is_sure or has_no_namesake(files, name, old, home)):
                raise CannotMendError(
                    f"`{old}` is now `{new}`, and {call.place} may pass it by the old name:"
                    " rename it in both places"
                )
            yield _respelled(call.file, keyword, old, new)


def _namesake_test(context: Context) -> Callable[[UserFiles, str, str, Target], bool]:
    index = context.shared(SiteIndex)

    @functools.cache
    def has_no_namesake(files: UserFiles, name: str, old: str, home: Target) -> bool:
        """Whether each of the project's functions with this name and parameter follows too."""
        for file in files.mentioning(name, old):
            for spot in file.top.search(name):
                if isinstance(spot.node, FunctionNode) and _takes(spot.node, old):
                    sites = index.installing[Place(file.path, spot.line_numbers().start)]
                    if not any(context.now.find(site.path).home == home for site in sites):
                        return False
        return True

    return has_no_namesake
