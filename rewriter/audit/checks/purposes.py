"""The signs, in a project and in the judged release, that a missing name is set on purpose."""

import builtins
import re
from dataclasses import dataclass
from enum import Enum

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.lookup import What
from rewriter.audit.checks.own_writes import OwnWrites, borrowed_paths, tests_for_absence
from rewriter.audit.checks.verdicts import Addition
from rewriter.audit.reading.paths import packages_of
from rewriter.audit.sites.site import Data, EditedSource, Form, OwnClass, OwnFunction, Patch
from rewriter.locate.text_search import modules_matching

_ADJACENT_LINES = 2


class Purpose(Enum):
    """Each value words it. `{}` stands for the `witness` of `Added`."""

    BUILTIN = "it hides a builtin"
    SPECIAL = "it adds a special method"
    FORESEEN = "it adds a name, which the project knows may be absent"
    ENTRY = "it adds the entry"
    USED = "it adds a name, which the project uses"
    ALIAS = "it gives one of the library's own objects another name"
    PLACEHOLDER = "it adds a placeholder"
    TWIN = "it sets the same under the name {}, which exists"
    READ_UPSTREAM = "it adds a name, which {} reads"
    BACK_FILL = "it puts back a name, which {} had"
    TO_PYTHON = "it adds a name to Python's own library"
    NEW = "it adds a name, which no earlier release that was read has"


@dataclass(frozen=True)
class Added(Addition):
    purpose: Purpose
    witness: str = ""  # The name, module or release that shows the purpose.

    def reason(self) -> str:
        return self.purpose.value.format(self.witness)


def hides_a_builtin(patch: Patch, context: Context) -> bool:
    """As `lib.core.open = mine` does, which the module's functions then call."""
    is_on_module = context.now.find(patch.path[:-1]).what is What.MODULE
    return is_on_module and patch.form is Form.SET and hasattr(builtins, name_of(patch))


def evident_purpose(patch: Patch) -> Added | None:
    """A sign that settles it, whichever releases had the name."""
    name = name_of(patch)
    # Python itself calls such a method, whether or not the library ever had one.
    if name.startswith("__") and name.endswith("__") and not installs_data(patch):
        return Added(Purpose.SPECIAL)
    if patch.may_create or tests_for_absence(patch):
        return Added(Purpose.FORESEEN)
    return None


def own_purpose(patch: Patch, context: Context) -> Added | None:
    """A sign that the name is there for the project, and not for the library's callers."""
    if patch.is_used:
        return Added(Purpose.USED)
    if is_alias(patch, context):
        return Added(Purpose.ALIAS)
    if all(each.replacement == Data(is_none=True) for each in patch.alternatives):
        return Added(Purpose.PLACEHOLDER)
    return None


def twins(patch: Patch, context: Context) -> list[Patch]:
    """The patches nearby that set the same under a name that exists, as after a renaming."""
    replacements = [alternative.replacement for alternative in patch.alternatives]
    return [
        other
        for other in context.shared(OwnWrites).nearby(patch)
        if [alternative.replacement for alternative in other.alternatives] == replacements
        and (installs_code(patch) or _is_same_constant(patch, other))
    ]


def _is_same_constant(patch: Patch, other: Patch) -> bool:
    """All data looks alike here, so two constants must also stand together and share a word."""
    words, other_words = (set(name_of(each).lower().split("_")) - {""} for each in (patch, other))
    is_adjacent = abs(patch.place.line - other.place.line) <= _ADJACENT_LINES
    return is_adjacent and not words.isdisjoint(other_words)


def is_probed_by_its_class(patch: Patch, context: Context) -> bool:
    """Whether the class asks for the name, as in `getattr(self, "on_step", None)`."""
    regex = rf"""(?:has|get)attr\((?:self|cls), ?["']{re.escape(name_of(patch))}["']"""
    return any(re.search(regex, text) for text in _class_texts(patch, context))


def likely_reader(patch: Patch, context: Context) -> str | None:
    """A module of the library that seems to read the name, by its text alone."""
    name = context.now.find(patch.path).name
    word = re.escape(name_of(patch))
    if name.container:
        regex = rf"""(?:has|get)attr\([^()\n]*, ?["']{word}["']"""
    else:
        module = re.escape(name.module.rpartition(".")[2])
        regex = rf"\b{module}\.{word}\b|\b{module} import (?:\([^)]*|[^\n]*)\b{word}\b"
    if readers := modules_matching(context.now.shelf, name.package, regex, name_of(patch)):
        return readers[0]
    own_use = rf"\b(?:self|cls)\.{word}\b|  {word}:"
    is_used_by_class = any(re.search(own_use, text) for text in _class_texts(patch, context))
    return name.module if is_used_by_class else None


def _class_texts(patch: Patch, context: Context) -> list[str]:
    """The source of the class that lacks the name. Empty if a module lacks it."""
    name = context.now.find(patch.path).name
    if not name.container:
        return []
    path = (*name.module.split("."), *name.container.split("."))
    return [definition.text for definition in context.now.originals(path)]


def installs_code(patch: Patch) -> bool:
    """Whether it may install a function or a class that the project has written."""
    code = OwnFunction | OwnClass | EditedSource
    return any(isinstance(each.replacement, code) for each in patch.alternatives)


def installs_data(patch: Patch) -> bool:
    return all(isinstance(each.replacement, Data) for each in patch.alternatives)


def is_alias(patch: Patch, context: Context) -> bool:
    """Whether all that it may install are objects of the patched package itself."""
    paths = borrowed_paths(patch)
    return len(paths) == len(patch.alternatives) and all(
        packages_of(path) == packages_of(patch.path) and context.now.find(path).is_there
        for path in paths
    )


def name_of(patch: Patch) -> str:
    """The attribute that it sets. Empty for an entry, and for a name that is computed."""
    last_step = patch.path[-1]
    return last_step if isinstance(last_step, str) else ""
