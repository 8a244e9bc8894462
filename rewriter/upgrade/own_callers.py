"""The project's own calls of one of its overrides or replacements. No audit judges those."""

import ast
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rewriter.audit.checks.context import Context
from rewriter.audit.sites.site import Override, Patch
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_own_receiver, stores_of
from rewriter.locate.syntax import FunctionNode, last_name
from rewriter.model import Target
from rewriter.upgrade.outcomes import CannotMendError
from rewriter.upgrade.own_replacement import OwnReplacement, call_of
from rewriter.upgrade.site_index import SiteIndex
from rewriter.upgrade.user_file import UserFile, UserFiles


@dataclass(frozen=True)
class OwnCall:
    file: UserFile
    node: ast.Call
    is_sure: bool  # False if only its name suggests it.

    @property
    def place(self) -> str:
        return f"{self.file.path}:{self.node.lineno}"


@dataclass
class _Calls:
    """The project's calls of one name, by what is known of their callees."""

    of_library: dict[Target | None, list[OwnCall]]  # By the function's home.
    on_self: dict[
        str, list[tuple[OwnCall, ast.ClassDef]]
    ]  # By the name of a class, or of its base.
    others: list[tuple[UserFile, Spot]]


def own_calls(installed: OwnReplacement, files: UserFiles, *keywords: str) -> Iterator[OwnCall]:
    """Those that pass all these keywords."""
    context, owner = installed.context, installed.spot.scope.node
    class_name = owner.name if isinstance(owner, ast.ClassDef) else None
    names = {installed.function.name, installed.target_name}
    if class_name and installed.function.name == "__init__":
        names.add(class_name)
    for name in sorted(names):
        calls = context.shared(_sorter)(files, name, keywords)
        found = []
        if isinstance(installed.site, Patch):
            found += calls.of_library.get(context.now.find(installed.site.path).home, [])
        if isinstance(owner, ast.ClassDef):
            found += _on_instances(installed, owner, calls)
        for file, called in calls.others:
            reaches = _reaches(installed, class_name, file, called)
            if reaches is not False:
                found.append(OwnCall(file, _call_around(called), is_sure=bool(reaches)))
        yield from (call for call in found if call.node not in installed.original_calls)


def sure_reads(method: Spot, new: str, files: UserFiles) -> Iterator[tuple[UserFile, Spot]]:
    """The project's reads of a method that is to get a new name. Each must surely be of it."""
    owner = method.scope.node
    assert isinstance(method.node, FunctionNode)
    assert isinstance(owner, ast.ClassDef)
    for file in files.mentioning(method.node.name):
        for spot in file.top.search(method.node.name):
            is_in_method = any(outer.node is method.node for outer in (spot, *spot.outwards()))
            is_inherited = isinstance(spot.node, ast.Attribute) and _is_on_super(spot.node)
            is_variable = isinstance(spot.node, ast.Name | ast.arg | ast.keyword | ast.alias)
            is_member = not spot.is_read and isinstance(spot.scope.node, ast.ClassDef)
            if spot.node is method.node or (is_in_method and is_inherited):
                continue
            if is_variable and not is_member:
                continue
            if is_inherited or file.is_ignored(spot.line) or not _is_on(owner, spot, file):
                raise CannotMendError(
                    f"it is now `{new}`, and {file.path}:{spot.line} may mean it by the old name:"
                    " rename it in both places"
                )
            yield file, spot


def _is_on(cls: ast.ClassDef, read: Spot, file: UserFile) -> bool:
    """Whether a spot is an attribute of a class, or of one of its instances."""
    if not isinstance(read.node, ast.Attribute):
        return False
    receiver = read.child(read.node.value)
    return _class_of_receiver(read) is cls or cls.name in _classes_named(receiver, file)


def _sorter(context: Context) -> Callable[[UserFiles, str, tuple[str, ...]], _Calls]:
    """Many overrides share a name, so the project is searched once for all of them."""
    index = context.shared(SiteIndex)
    ancestors = {
        use.class_name: use.own_bases for use in context.sites.uses if type(use) is Override
    }

    @functools.cache
    def sort(files: UserFiles, name: str, keywords: tuple[str, ...]) -> _Calls:
        calls = _Calls({}, {}, [])
        for file, called in _called(files, name, keywords):
            call = OwnCall(file, _call_around(called), is_sure=True)
            sites = [each for each in index.calls(file.path, call.node) if each.path[-1] == name]
            for home in {context.now.find(site.path).home for site in sites}:
                calls.of_library.setdefault(home, []).append(call)
            if sites:
                continue
            if cls := _class_of_receiver(called):
                bases = filter(None, map(last_name, cls.bases))
                for relative in {cls.name, *bases, *ancestors.get(cls.name, ())}:
                    calls.on_self.setdefault(relative, []).append((call, cls))
            else:
                calls.others.append((file, called))
        return calls

    return sort


def _called(
    files: UserFiles, name: str, keywords: tuple[str, ...]
) -> Iterator[tuple[UserFile, Spot]]:
    for file in files.mentioning(name, *keywords):
        for spot in file.top.search(name):
            call = spot.parent.node if spot.parent else None
            is_called = isinstance(call, ast.Call) and call.func is spot.node
            if is_called and {each.arg for each in _call_around(spot).keywords} >= set(keywords):
                yield file, spot


def _call_around(called: Spot) -> ast.Call:
    assert called.parent is not None
    return call_of(called.parent)


def _class_of_receiver(called: Spot) -> ast.ClassDef | None:
    """The class around `self.name` or `super().name`. None for anything else."""
    if not isinstance(called.node, ast.Attribute):
        return None
    if not _is_on_super(called.node) and not is_own_receiver(called.child(called.node.value)):
        return None
    return next((e.node for e in called.outwards() if isinstance(e.node, ast.ClassDef)), None)


def _is_on_super(called: ast.expr) -> bool:
    return ast.unparse(called).startswith("super(")


def _on_instances(
    installed: OwnReplacement, owner: ast.ClassDef, calls: _Calls
) -> Iterator[OwnCall]:
    """Those in a method's own class, in its subclasses, and in the project's bases of it."""
    for call, cls in calls.on_self.get(owner.name, []):
        is_namesake = cls is not owner and cls.name == owner.name
        if not is_namesake and not (cls is owner and _is_on_super(call.node.func)):
            yield call
    site = installed.site
    relatives = {site.class_name, *site.own_bases} if isinstance(site, Override) else set()
    for name in sorted(relatives - {owner.name}):
        for call, cls in calls.on_self.get(name, []):
            has_own = any(getattr(each, "name", "") == installed.function.name for each in cls.body)
            if cls.name == name and not has_own:
                yield call


def _reaches(
    installed: OwnReplacement, class_name: str | None, file: UserFile, called: Spot
) -> bool | None:
    """None if source does not show it."""
    if isinstance(called.node, ast.Attribute):
        receiver = called.child(called.node.value)
        return True if class_name and class_name in _classes_named(receiver, file) else None
    assert isinstance(called.node, ast.Name)
    if called.node.id != (class_name or installed.function.name):
        return False
    stores = stores_of(called) or file.global_stores(called.node.id)
    if any(isinstance(store.node, ast.alias) for store in stores):
        return None
    definition = installed.spot.scope.node if class_name else installed.node
    return any(store.node is definition for store in stores)


def _classes_named(receiver: Spot, file: UserFile) -> set[str | None]:
    """For `C`, `C()`, and a variable that gets `C()` or is annotated with `C`."""
    match receiver.node:
        case ast.Call(called):
            return {last_name(called)}
        case ast.Name(name):
            names: set[str | None] = {name}
            for store in stores_of(receiver) or file.global_stores(name):
                match store.node, store.parent.node if store.parent else None:
                    case (ast.arg(annotation=ast.expr() as cls), _) | (
                        _,
                        ast.Assign(value=ast.Call(cls)),
                    ):
                        names.add(last_name(cls))
            return names
    return set()
