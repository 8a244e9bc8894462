"""The text of the module that has all the transforms of a project.

Whatever it quotes of the project goes into a comment or a string literal, escaped. The exception is
a moved function, whose body runs only when the library calls it.
"""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass, field, replace

from rewriter.derive.cutouts import reindented
from rewriter.derive.module_text import (
    INDENT,
    bracketed,
    declaration,
    name_words,
    parameter_names,
)
from rewriter.derive.project.derived_transform import DerivedTransform, Form, MovedFunction
from rewriter.derive.project.own_code import shown
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.derive.project.project_derivation import DerivedSite
from rewriter.wording import printable

# A formatter leaves a line alone if it fits, or if each of its items has a line and a comma. So
# what is laid out for the narrowest usual width suits all of them.
_WIDTH = 79
_LONGEST_NAME = 56
_NOT_GIVEN = "NOT_GIVEN"
_FOR_CHECK = "FOR_CHECK"
_DOCSTRING = '"""Transforms that `rewriter derive` has made of a project\'s patches.\n\n{}\n"""\n'
_HOW_TO_USE = """\
Put each `rewrite(...)` in the place of the statements that its comment names.
A transform is installed once: where one has to run again, undo it first."""
_CONDITIONAL = """

Some of the patches are conditional, and their conditions stay in the project.
So this module must not be given to `rewriter run` whole."""


@dataclass
class _Entry:
    """One transform, with all the statements that it stands for."""

    derived: DerivedTransform
    statements: list[PatchStatement] = field(default_factory=list)
    name: str = ""  # The transform's own, as in "runner-step".
    variable: str = ""  # What the module calls it, or the function that returns it.

    @property
    def parameters(self) -> dict[str, str]:
        return parameter_names(self.derived.variables, self.derived.calls)


class ProjectModule:
    def __init__(self, sites: list[DerivedSite], *, is_one_site: bool = False) -> None:
        """With `is_one_site`, the transform is called `transform`."""
        self._targets_at = Counter(site.row.place for site in sites)
        self._entries: list[_Entry] = []
        self._entry_of: dict[PatchStatement, _Entry] = {}
        for site in sites:
            if isinstance(site.result, DerivedTransform) and site.statement is not None:
                self._add(site.statement, site.result)
        _give_names(self._entries)
        for entry in self._entries if is_one_site else []:
            entry.variable = "make_transform" if entry.derived.variables else "transform"

    def text(self) -> str:
        """Empty if there is no transform."""
        return self._text_of(self._entries) if self._entries else ""

    def text_for(self, statement: PatchStatement) -> str:
        """A module with just the transform that stands for one statement."""
        return self._text_of([self._entry_of[statement]])

    def _add(self, statement: PatchStatement, derived: DerivedTransform) -> None:
        entry = next((each for each in self._entries if each.derived.has_code_of(derived)), None)
        # Each statement may give another value, and a transform's name can be in force only once.
        if entry is None or (derived.form is Form.ASSIGN and derived.variables):
            entry = _Entry(derived)
            self._entries.append(entry)
        entry.derived = entry.derived.deviating(*derived.deviations).noting(*derived.notes)
        entry.statements.append(statement)
        self._entry_of[statement] = entry

    def _text_of(self, entries: list[_Entry]) -> str:
        blocks = [self._block(entry) for entry in entries]
        if makers := [entry for entry in entries if entry.derived.variables]:
            blocks.append(_for_check(makers))
        functions = sorted({str(call.function) for each in entries for call in each.derived.calls})
        names = [*([_NOT_GIVEN] if makers else []), "Transform", *functions]
        imports = f"from rewriter import {', '.join(names)}"
        if len(imports) > _WIDTH:
            imports = f"from rewriter import ({bracketed(names, '')})"
        first = entries[0].derived
        starts_with_def = first.function is not None or bool(first.variables)
        gap = "\n\n\n" if starts_with_def else "\n\n"
        body = imports + gap + "\n\n\n".join(blocks) + "\n"

        statements = (statement for entry in entries for statement in entry.statements)
        warning = _CONDITIONAL if any(each.is_conditional for each in statements) else ""
        return f"{_DOCSTRING.format(_HOW_TO_USE + warning)}\n{_exemption(entries, body)}{body}"

    def _block(self, entry: _Entry) -> str:
        derived = entry.derived
        indent = INDENT if derived.variables else ""
        calls = [call.with_parameters(entry.parameters) for call in derived.calls]
        definition = ""
        if derived.function is not None:
            name = f"{entry.variable.lower().removeprefix('make_')}_function"
            calls = [replace(call, reference=name) for call in calls]
            definition = _definition(derived.function, name, entry, indent)
        declared = declaration(entry.name, derived.target, derived.requires, calls, indent, _WIDTH)
        comment = self._comment(entry)
        if not derived.variables:
            before = f"{definition}\n\n\n" if definition else ""
            return f"{before}{comment}{entry.variable} = {declared}"
        header = _call(f"def {entry.variable}", list(entry.parameters.values()), "") + ":"
        before = f"{definition}\n\n" if definition else ""
        return f"{comment}{header}\n{before}{indent}return {declared}"

    def _comment(self, entry: _Entry) -> str:
        derived = entry.derived
        use = entry.variable
        if derived.variables:
            use += f"({', '.join(derived.variables)})"
        lines = [f"rewrite({use}) replaces"]
        for statement in entry.statements:
            lines.append(f"  {shown(statement.patch.place)}: {statement.text}")
            if self._targets_at[statement.patch.place] > 1 or statement.patch.is_one_of:
                lines.append(f"    where that sets {statement.target}")
        sentences = [f"Inexact: {each}." for each in derived.deviations]
        sentences += [f"Note: {each}." for each in derived.notes]
        for sentence in sentences:
            lines += textwrap.wrap(
                printable(" ".join(sentence.split())),  # A drift has several lines.
                _WIDTH - len("# "),
                subsequent_indent="  ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        # After a second `#`, a linter would read the project's text as a directive.
        return "".join("# " + printable(line).replace("#", "\\x23") + "\n" for line in lines)


def _give_names(entries: list[_Entry]) -> None:
    """After the target, with the end of its module's name or else a number to tell them apart."""
    targets_by_words: dict[tuple[str, ...], set[str]] = {}
    for entry in entries:
        target = entry.derived.target
        targets_by_words.setdefault(tuple(name_words(target.spelled)), set()).add(target.module)
    taken = {_NOT_GIVEN, _FOR_CHECK}
    for entry in entries:
        target = entry.derived.target
        words = name_words(target.spelled)
        if len(targets_by_words[tuple(words)]) > 1:
            words = name_words(target.module.rpartition(".")[2]) + words
        stem = re.sub("[^a-z0-9_]", "", "_".join(words))[:_LONGEST_NAME].strip("_")
        if not re.match("[a-z].", stem):  # Linters object to `I` and `O`.
            stem = f"derived_{stem}".strip("_")
        numbered = (f"{stem}_{number}" for number in range(2, len(entries) + len(taken) + 2))
        free = next(name for name in (stem, *numbered) if name.upper() not in taken)
        taken.add(free.upper())
        entry.name = free.replace("_", "-")
        entry.variable = f"make_{free}" if entry.derived.variables else free.upper()


def _definition(function: MovedFunction, name: str, entry: _Entry, indent: str) -> str:
    """The project's code keeps its layout, which a formatter is told to leave."""
    keyword = "async def" if function.is_async else "def"
    pairs = entry.parameters.items()
    aliases = "".join(f"{name} = {given}\n" for name, given in pairs if name != given)
    body = reindented(aliases + function.body, new=indent + INDENT)
    header = f"{keyword} {name}({function.parameters}):"
    return "\n".join(indent + line for line in ("# fmt: off", header, INDENT + body, "# fmt: on"))


def _call(start: str, arguments: list[str], indent: str) -> str:
    one_line = f"{start}({', '.join(arguments)})"
    if len(f"{indent}{one_line},") <= _WIDTH:
        return one_line
    return f"{start}({bracketed(arguments, indent)})"


def _for_check(makers: list[_Entry]) -> str:
    calls = [_call(each.variable, [_NOT_GIVEN] * len(each.parameters), INDENT) for each in makers]
    comment = "# So that `rewriter check` reaches these too. They cannot be installed.\n"
    return f"{comment}{_FOR_CHECK} = [{bracketed(calls, '')}]"


def _exemption(entries: list[_Entry], body: str) -> str:
    """A line that keeps a linter from what the module only quotes, if there is any such."""
    if any(entry.derived.function is not None for entry in entries):
        return "# The functions here are the project's, as it has them.\n# ruff: noqa\n\n"
    if not body.isascii() or any(len(line) > _WIDTH for line in body.split("\n")):
        return "# ruff: noqa: E501, RUF001, RUF003, RUF100\n\n"
    return ""
