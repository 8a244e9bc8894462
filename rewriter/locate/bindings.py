"""The names and entries that a glob selects for `assign` or `define`."""

from collections.abc import Iterator

from rewriter.errors import DriftError
from rewriter.locate.definition import Class, definitions_in
from rewriter.locate.library import Library
from rewriter.locate.resolver import Resolver
from rewriter.locate.source import Source
from rewriter.model import Target, fits_glob, replaced


def find_bindings(library: Library, glob: Target, is_new: bool) -> Iterator[Target]:
    """Expands the glob of an `assign` or a `define` (`is_new`) into targets without wildcards.

    `assign` gets the targets that exist or may exist. `define` also gets the missing ones, if their
    container can take a value. So `assign` gets "lib.a:LIMIT" for "lib.*:LIMIT" only if `lib.a` has
    that name, and `define` gets it in any case.

    For a module that does not parse, only the module's part of the glob is expanded.
    """
    resolver = Resolver(library)
    adds_name = is_new and not glob.key  # As opposed to an entry of a table.
    words = _required_words(glob, adds_name)

    def is_wanted(target: Target) -> bool:
        meaning = resolver.resolve(target)
        may_exist = meaning.exists is not False  # None means that source cannot tell.
        can_be_added = is_new and not meaning.obstacle
        return may_exist or can_be_added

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


def _required_words(glob: Target, adds_name: bool) -> list[str]:
    """The words that a file must contain to be worth parsing for a glob: "Norm" for "*Norm.x".

    They are the literal text of the outermost name that has to exist already. With `adds_name`,
    the glob's last name is new, so "LIMIT" requires nothing.
    """
    must_exist = glob.container if adds_name else glob.qualname
    outermost, _, _ = must_exist.partition(".")
    return outermost.split("*")


def _candidates(source: Source, glob: str, adds_name: bool) -> list[str]:
    """The qualified names in one module that a glob may stand for. Some may not exist.

    `adds_name` is True for a `define` of a name, which the module need not have yet.
    """
    container, _, name = glob.rpartition(".")
    module_names = source.outline.names
    if not container:  # A name at the module's top, such as "LIMIT" or "*_LIMIT".
        if adds_name:
            return [name]
        return sorted(other for other in module_names if fits_glob(other, name))
    if "*" in name:  # As in "Model.*_size": only what the class itself defines.
        fitting = definitions_in(source, lambda qualname: fits_glob(qualname, glob))
        return [found.qualname for found in fitting if found.is_targetable]
    if "*" in container:  # As in "*Model.size". It may be inherited, so each class counts.
        fitting = definitions_in(source, lambda qualname: fits_glob(qualname, container))
        classes = [found for found in fitting if isinstance(found, Class) and found.is_targetable]
        return [f"{cls.qualname}.{name}" for cls in classes]
    # As in "Model.size": the wildcards were in the module's name. This module must have `Model`.
    outermost, _, _ = container.partition(".")
    return [glob] if outermost in module_names else []
