"""Which path an expression spells by a file's own imports: `a.f` after `from lib import a`."""

import ast

from rewriter.audit.reading.paths import Path
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import imported_by, stores_of
from rewriter.locate.syntax import dotted_name
from rewriter.upgrade.user_file import UserFile


def stores_at(spot: Spot, name: str) -> list[Spot]:
    """`stores_of`, for a name that would be read at a spot."""
    return stores_of(spot.child(ast.copy_location(ast.Name(name), spot.node)))


def imports_of(file: UserFile, spot: Spot, name: str) -> list[Spot]:
    """The items of the imports that give a name its value at a spot. Empty unless only they do."""
    stores = stores_at(spot, name) or file.global_stores(name)
    if not all(isinstance(store.node, ast.alias) for store in stores):
        return []
    return stores if len(set(map(imported_by, stores))) == 1 else []


def path_of(file: UserFile, spot: Spot, dotted: str | None = None) -> Path | None:
    """That of the dotted name which a spot is, or of another one in its place."""
    first, *rest = (dotted or dotted_name(spot.node) or "").split(".")
    imports = imports_of(file, spot, first) if first else []
    return (*imported_by(imports[0]).split("."), *rest) if imports else None
