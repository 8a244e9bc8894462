"""Finds a library's former version, which it keeps in a package beside its new one.

`lib.v1.fields` then has the very code that `lib.fields` had. But its objects are strangers to the
rest of `lib`, so a project has to take all its names from the one or from the other.
"""

from rewriter.locate import Library, definitions_in
from rewriter.locate.definition import Class


def kept_version(old: Library, new: Library, old_module: str, new_module: str) -> str | None:
    """The package, such as `lib.v1`, if that is where a module's code now lies."""
    old_parts, new_parts = old_module.split("."), new_module.split(".")
    for index in range(1, len(new_parts)):
        if new_parts[:index] + new_parts[index + 1 :] == old_parts:
            parent, package = ".".join(new_parts[:index]), ".".join(new_parts[: index + 1])
            if _is_second_version(old, new, parent, package):
                return package
    return None


def _is_second_version(old: Library, new: Library, parent: str, package: str) -> bool:
    """Whether it has most of its parent's former modules, and the parent has rivals of its classes.

    Without rivals, the code has simply moved there.
    """
    former = _module_names(old, parent)
    kept = former & _module_names(new, package)
    if 2 * len(kept) <= len(former):
        return False
    return any(
        _class_names(new, f"{parent}.{name}") & _class_names(new, f"{package}.{name}")
        for name in sorted(kept)
    )


def _module_names(library: Library, package: str) -> set[str]:
    return {child.rpartition(".")[2] for child in library.children(package)}


def _class_names(library: Library, module: str) -> set[str]:
    source = library.source(module)
    definitions = definitions_in(source, lambda qualname: "." not in qualname) if source else []
    return {each.qualname for each in definitions if isinstance(each, Class)}
