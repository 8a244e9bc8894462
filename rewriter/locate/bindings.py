"""The names and entries that a glob selects for `assign` or `define`."""

from collections.abc import Iterator

from rewriter.errors import DriftError
from rewriter.locate.definition import Class, definitions_in
from rewriter.locate.library import Library
from rewriter.locate.resolver import Resolver
from rewriter.locate.source import Source
from rewriter.model import Target, fits_glob, replaced


def find_bindings(library: Library, glob: Target, is_new: bool) -> Iterator[Target]:
    """The names that fit a glob and may exist or, with `is_new`, the places for a new one."""
    resolver = Resolver(library)
    # For a new name, only its container has to be in the source. For a new entry, its table.
    adds_name = is_new and not glob.key
    must_be_there = glob.container if adds_name else glob.qualname
    words = must_be_there.partition(".")[0].split("*")

    def is_wanted(target: Target) -> bool:
        meaning = resolver.resolve(target)
        return meaning.exists is not False or (is_new and not meaning.obstacle)

    for source in library.sources(glob.module):
        if not all(source.may_mention(word) for word in words):
            continue
        try:
            qualnames = dict.fromkeys(_candidates(source, glob.qualname, adds_name))
            targets = [Target(source.module, qualname, glob.key) for qualname in qualnames]
            wanted = [target for target in targets if is_wanted(target)]
        except DriftError:  # The file does not parse, which planning for it will report.
            wanted = [replaced(glob, module=source.module)]
        yield from wanted


def _candidates(source: Source, glob: str, adds_name: bool) -> list[str]:
    """The qualified names in one module that a glob may stand for."""
    container, _, name = glob.rpartition(".")
    module_names = source.outline.names
    if not container:
        if adds_name:
            return [name]
        return sorted(other for other in module_names if fits_glob(other, name))
    if "*" in name:
        fitting = definitions_in(source, lambda qualname: fits_glob(qualname, glob))
        return [found.qualname for found in fitting if found.is_targetable]
    if "*" in container:  # The name may be inherited, so each class is a candidate.
        fitting = definitions_in(source, lambda qualname: fits_glob(qualname, container))
        classes = [found for found in fitting if isinstance(found, Class) and found.is_targetable]
        return [f"{cls.qualname}.{name}" for cls in classes]
    return [glob] if container.partition(".")[0] in module_names else []
