"""An override or a replacement, beside its original in both releases and the calls around it."""

import ast
import functools
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.library_callers import judged_callers, old_callers
from rewriter.audit.checks.pairing import pairing_of
from rewriter.audit.checks.signature import Mismatch
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import (
    Override,
    OwnClass,
    OwnFunction,
    Patch,
    Replacement,
    functions_of,
)
from rewriter.locate.objects.argument_fit import Callee
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import stores_of
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import FunctionNode, dotted_name, last_name, string_of
from rewriter.model import Target
from rewriter.upgrade.outcomes import CannotMendError
from rewriter.upgrade.site_index import SiteIndex
from rewriter.upgrade.successors import Successors
from rewriter.upgrade.user_file import UserFile, UserFiles


@dataclass(frozen=True)
class OwnReplacement:
    site: Patch | Override
    context: Context
    function: OwnFunction
    file: UserFile
    spot: Spot
    node: FunctionNode | ast.Lambda
    # These three lack the parameter that gets the instance.
    own: Callee
    before: Callee
    after: Callee

    @property
    def target_name(self) -> str:
        """The name by which the library calls it."""
        return self.after.home.qualname.rpartition(".")[2]

    @property
    def receivers(self) -> list[str]:
        """The names of the leading parameters that no caller's argument is for, such as `self`."""
        names = [each.name for each in parameters_of(self.node.args)]
        return names[: len(names) - len(self.own.parameters)]

    def successor(self, name: str) -> str | None:
        return self.context.first.shared(Successors).of(name, self.before, self.after)

    def refuse_if_taken(self, name: str) -> None:
        """A new parameter must not hide a variable, or take a keyword from `**kwargs`."""
        for node in ast.walk(self.node):
            if name in variables_of(node):
                raise CannotMendError(
                    f"upstream's new parameter is `{name}`, a name that {self.function.name} uses"
                    " already: give that another name"
                )
            if self.own.has(inspect.Parameter.VAR_KEYWORD) and string_of(node) == name:
                raise CannotMendError(
                    f'{self.function.name} may take "{name}" from its keywords: decide which stays'
                )

    def other_originals(self) -> Iterator[Callee]:
        """Of the other sites that install the same function. It must go on fitting them too."""
        callers = self.context.shared(judged_callers)
        for site in self.context.shared(SiteIndex).installing[self.function.place]:
            if site.path == self.site.path:
                continue
            pairing = pairing_of(site, _replacement(site, self.function), callers, self.context)
            if pairing is not None and pairing.original is not None:
                yield pairing.original
            elif isinstance(site, Patch) and self.context.now.find(site.path).missing_package:
                raise CannotMendError(
                    f"{site.place.file}:{site.place.line} installs it too, in a package that is not"
                    " at hand: give each target a function of its own"
                )

    def in_own_bases(self, files: UserFiles) -> Iterator[Callee]:
        """The same method in the project's classes between an override and the library."""
        name = self.function.name
        for base in self.site.own_bases if isinstance(self.site, Override) else ():
            # A base in the same file is the one that is meant, whatever namesakes it has.
            is_here = any(type(e.node) is ast.ClassDef for e in self.file.global_stores(base))
            for file in [self.file] if is_here else files.mentioning(f"class {base}", name):
                classes = [each.node for each in file.global_stores(base)]
                for method in (each for cls in classes for each in getattr(cls, "body", [])):
                    is_other = method is not self.node
                    if isinstance(method, FunctionNode) and method.name == name and is_other:
                        home = Target(file.source.module, f"{base}.{name}")
                        yield Callee(home, tuple(parameters_of(method.args)))

    @functools.cached_property
    def calls(self) -> list[Spot]:
        """All calls in it."""
        spots = [self.spot]
        for spot in spots:  # The list grows as it is read.
            spots += map(spot.child, ast.iter_child_nodes(spot.node))
        return [spot for spot in spots if isinstance(spot.node, ast.Call)]

    @functools.cached_property
    def original_calls(self) -> list[ast.Call]:
        """Its calls of `super()`'s method, or of the function that it has replaced."""
        found = [spot for spot in self.calls if self._calls_original(spot)]
        if not found and self.function.is_wrapper and isinstance(self.site, Patch):
            found = [spot for spot in self.calls if self._may_call_saved(spot)]
            if len({ast.unparse(call_of(spot).func) for spot in found}) > 1:
                found = []
        return list(map(call_of, found))

    def _calls_original(self, spot: Spot) -> bool:
        call = call_of(spot)
        match call.func:
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                return name == self.target_name
            case ast.Attribute(_, name) if name == self.target_name and self._gets_receiver(call):
                return isinstance(self.site, Override) or self.target_name == "__init__"
        if last_name(call.func) == self.function.name and isinstance(call.func, ast.Name):
            return False
        sites = self.context.shared(SiteIndex).calls(self.file.path, call)
        homes = (self.context.now.find(site.path).home for site in sites)
        own_home = self.context.now.find(self.site.path).home
        return own_home is not None and own_home in homes and self._is_only_of_its_shape(call)

    def _gets_receiver(self, call: ast.Call) -> bool:
        return bool(call.args) and dotted_name(call.args[0]) in self.receivers[:1]

    def _is_only_of_its_shape(self, call: ast.Call) -> bool:
        """A site has only a line, so it fits both calls in `log(original(x))`."""
        index = self.context.shared(SiteIndex)
        sites = index.calls(self.file.path, call)
        rivals = [s for s in self.calls if index.calls(self.file.path, call_of(s)) == sites]
        names = {ast.unparse(call_of(spot).func) for spot in rivals}
        likely = [call_of(spot) for spot in rivals if self._may_call_saved(spot)]
        return len(names) == 1 or call in likely

    def _may_call_saved(self, spot: Spot) -> bool:
        """Whether a call is of a variable in which the original was saved, or may have been."""
        called = call_of(spot).func
        name = last_name(called)
        if name is None:
            return False
        stores = stores_of(spot.child(called)) if isinstance(called, ast.Name) else []
        if stores and all(isinstance(store.node, ast.arg) for store in stores):
            return name not in self.before.keywords and self._hands_on(call_of(spot))
        for store in stores or self.file.top.search(name):
            match store.parent.node if store.parent else None:
                case ast.Assign(targets, value) if store.node in targets:
                    strings = map(string_of, getattr(value, "args", []))
                    if self.target_name in (last_name(value), *strings):
                        return True
                case ast.ImportFrom() if getattr(store.node, "name", "") == self.target_name:
                    return True
        return False

    def _hands_on(self, call: ast.Call) -> bool:
        """Whether a call has all of the function's parameters among its arguments."""
        passed = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
        return {each.name for each in self.own.parameters} <= passed


def installed_at(row: Row, files: UserFiles) -> list[OwnReplacement]:
    """The functions that do not fit at a row. There are none unless both releases have a `def`."""
    site, context = row.judgement.site, row.context
    if not isinstance(row.judgement.finding, Mismatch) or not isinstance(site, Patch | Override):
        return []
    return installed_by(site, context, files)


def installed_by(
    site: Patch | Override, context: Context, files: UserFiles
) -> list[OwnReplacement]:
    """Like `installed_at`, whether the functions fit or not."""
    if not context.has_baseline(site.path):
        return []
    if isinstance(site, Patch):
        alternatives = tuple(context.guards.alternatives(site))
        functions = functions_of(replace(site, alternatives=alternatives))
    else:
        functions = [site.function]
    installed = []
    for function in dict.fromkeys(functions):
        replacement = _replacement(site, function)
        now = pairing_of(site, replacement, context.shared(judged_callers), context)
        then = pairing_of(site, replacement, context.shared(old_callers), context)
        if now is None or then is None or now.original is None or then.original is None:
            return []
        file = files[function.place.file]
        spot = _definition(file, function)
        assert isinstance(spot.node, FunctionNode | ast.Lambda)
        callees = (now.own, then.original, now.original)
        installed.append(OwnReplacement(site, context, function, file, spot, spot.node, *callees))
    return installed


def call_of(spot: Spot) -> ast.Call:
    assert isinstance(spot.node, ast.Call)
    return spot.node


def _replacement(site: Patch | Override, function: OwnFunction) -> Replacement:
    """The function, or the class whose `__init__` it is."""
    for alternative in site.alternatives if isinstance(site, Patch) else ():
        replacement = alternative.replacement
        own = replacement.initializer if isinstance(replacement, OwnClass) else replacement
        if isinstance(own, OwnFunction) and own.place == function.place:
            return replacement
    return function


def _definition(file: UserFile, function: OwnFunction) -> Spot:
    line = function.def_line
    found = [s for s in file.statements_at(line) if getattr(s.node, "name", "") == function.name]
    if not found:
        lambdas = (spot for spot in file.expressions_at(line) if type(spot.node) is ast.Lambda)
        found = [spot for spot in lambdas if spot.line == line]
    if len(found) != 1:
        raise CannotMendError(f"line {line} has several functions: give each a line of its own")
    return found[0]


def variables_of(node: ast.AST) -> list[str | None]:
    """The variables that a node itself reads or binds."""
    match node:
        case ast.Name(name) | ast.arg(name):
            return [name]
        case ast.alias(name, asname):
            return [asname or name.partition(".")[0]]
        case ast.Global(names) | ast.Nonlocal(names):
            return list(names)
    return [getattr(node, "name", None), getattr(node, "rest", None)]
