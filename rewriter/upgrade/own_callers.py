"""The project's own calls of one of its overrides or replacements. No audit judges those."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.sites.site import Override, Patch
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_own_receiver, stores_of
from rewriter.locate.syntax import dotted_name, last_name
from rewriter.upgrade.own_replacement import OwnReplacement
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


def own_calls(installed: OwnReplacement, files: UserFiles, *words: str) -> Iterator[OwnCall]:
    """Only files with all the `words` are searched."""
    owner = installed.spot.scope.node
    class_name = owner.name if isinstance(owner, ast.ClassDef) else None
    names = {installed.function.name, installed.target_name}
    if class_name and installed.function.name == "__init__":
        names.add(class_name)
    for name in sorted(names):
        for file in files.mentioning(name, *words):
            for spot in file.top.search(name):
                call = spot.parent.node if spot.parent else None
                if not isinstance(call, ast.Call) or call.func is not spot.node:
                    continue
                if call not in installed.original_calls:
                    reaches = _reaches(installed, class_name, file, spot, call)
                    if reaches is not False:
                        yield OwnCall(file, call, is_sure=bool(reaches))


def _reaches(
    installed: OwnReplacement,
    class_name: str | None,
    file: UserFile,
    called: Spot,
    call: ast.Call,
) -> bool | None:
    """None if source does not show it."""
    context, name = installed.context, last_name(call.func)
    sites = context.shared(SiteIndex).calls(file.path, call)
    if sites := [site for site in sites if site.path[-1] == name]:
        home = context.now.find(installed.site.path).home
        is_patched = isinstance(installed.site, Patch)
        return is_patched and any(context.now.find(site.path).home == home for site in sites)
    if isinstance(call.func, ast.Name):
        is_own_name = name == (class_name or installed.function.name)
        stores = stores_of(called) or file.global_stores(call.func.id)
        definition = installed.spot.scope.node if class_name else installed.node
        is_imported = any(isinstance(store.node, ast.alias) for store in stores)
        if not is_own_name or not (is_imported or any(s.node is definition for s in stores)):
            return False
        return None if is_imported else True
    assert isinstance(call.func, ast.Attribute)
    receiver = called.child(call.func.value)
    is_super = isinstance(receiver.node, ast.Call) and dotted_name(receiver.node.func) == "super"
    if is_super or is_own_receiver(receiver):
        classes = (each.node for each in called.outwards() if isinstance(each.node, ast.ClassDef))
        around = next(classes, None)
        if around is None or (isinstance(installed.site, Patch) and class_name is None):
            return None if around is None else False
        if around is installed.spot.scope.node:
            return not is_super
        return _derives(around, installed, class_name)
    return True if class_name and class_name in _classes_named(receiver, file) else None


def _derives(cls: ast.ClassDef, installed: OwnReplacement, class_name: str | None) -> bool:
    """Whether one of the project's classes inherits from another, or lends it a mixin's method."""
    if class_name in map(last_name, cls.bases):
        return True
    site = installed.site
    if isinstance(site, Override) and cls.name in (site.class_name, *site.own_bases):
        return not any(getattr(each, "name", "") == installed.function.name for each in cls.body)
    overrides = (use for use in installed.context.sites.uses if isinstance(use, Override))
    return any(each.class_name == cls.name and class_name in each.own_bases for each in overrides)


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
