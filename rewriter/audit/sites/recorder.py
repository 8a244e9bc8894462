"""The observer of the runs that start in one file. It fills that file's record."""

import ast
from dataclasses import dataclass
from enum import Enum

from rewriter.audit.reading import conditions, name_takers, paths, values
from rewriter.audit.reading.call_shapes import Arguments, Style
from rewriter.audit.reading.call_stack import Given, unknown_arguments
from rewriter.audit.reading.conditions import ALWAYS, DOUBT, NEVER, Condition
from rewriter.audit.reading.machine import Error, Intent, Machine, Observer
from rewriter.audit.reading.own_files import OwnFile
from rewriter.audit.reading.paths import Hop, Path
from rewriter.audit.reading.places import Place
from rewriter.audit.reading.values import Class, Const, Function, Ref, Unknown, Value, just
from rewriter.audit.sites import subclasses, writes
from rewriter.audit.sites.file_record import Edge, FileRecord, Nesting, UseInUnit, Write
from rewriter.audit.sites.replacements import calls_original, replacement_of
from rewriter.audit.sites.site import (
    Alternative,
    Attribute,
    Call,
    Form,
    Import,
    OwnImport,
    Patch,
    Use,
)
from rewriter.audit.sites.writes import Change

_MOST_CLOSURES = 100  # Of one `def`, in one file. Each has other values around it.


class Purpose(Enum):
    """Why a function is gone through, which decides what is recorded of it."""

    OWN = "for its own sake: everything"
    CLOSURE = "as a followed call has made it, with the values that it closes over: patches"
    METHOD = "as a method of the class that it is put on: what it expects of `self`"


@dataclass(frozen=True)
class Visit:
    """A function that is yet to be gone through."""

    function: Function
    given: Given
    purpose: Purpose
    unit: Place
    when: Condition = ALWAYS
    receiver: Path = ()  # For a `METHOD`: the path of `self`.


class Recorder(Observer):
    def __init__(self, machine: Machine, file: OwnFile, packages: frozenset[str]) -> None:
        """Uses are recorded only of these top-level packages."""
        self.record = FileRecord()
        self.waiting: list[Visit] = []
        self.visit: Visit | None = None  # None while the module itself is gone through.
        self._machine = machine
        self._file = file
        self._packages = packages
        self._closure_counts: dict[ast.AST, int] = {}
        self._written: set[tuple[Place, Path]] = set()
        self._methods_seen: set[tuple[ast.AST, Path]] = set()
        self._saved: dict[str, set[Path]] = {}  # What attributes and entries of each name hold.
        self._first_read: dict[Path, int] = {}  # The line, among the module's own statements.
        self.statements_reading: dict[str, set[Place]] = {}  # By the attribute's name.

    @property
    def _purpose(self) -> Purpose:
        return self.visit.purpose if self.visit else Purpose.OWN

    @property
    def _is_in_own_unit(self) -> bool:
        """False in a followed call: its function has a run of its own, which records the rest."""
        return self._machine.run.followed_calls == 0 and self._purpose is Purpose.OWN

    # Uses

    def imported(self, module: Ref, when: Condition, *, takes_name: bool) -> None:
        machine, path = self._machine, module.path
        if takes_name:
            self._note_read(str(path[-1]), just(module))
        if self._wants(module):
            use = Import(
                place=machine.frame.place,
                guard=conditions.all_of([machine.condition, when]),
                path=path,
                reach=machine.frame.reach,
                is_caught=Error.IMPORT in machine.caught,
                takes_name=takes_name,
            )
            self._add_use(use)

    def read_attribute(self, name: str, value: Value, line: int) -> None:
        machine = self._machine
        self._note_read(name, value)
        # The object that was asked for the name may be this one, or one of its kind.
        untested = DOUBT if name in machine.frame.attributes_tested else ALWAYS
        for ref, when in values.options_of(value, Ref):
            if ref.path[-1] == name and self._wants(ref) and ref.path not in machine.run.written:
                use = Attribute(
                    place=Place(machine.frame.scope.file.path, line),
                    guard=conditions.all_of([machine.condition, when, untested]),
                    path=ref.path,
                    reach=machine.frame.reach,
                    is_caught=Error.ATTRIBUTE in machine.caught,
                )
                self._add_use(use)

    def read_starred(self, name: str, modules: tuple[Path, ...], line: int) -> None:
        machine = self._machine
        for module in modules:
            if self._wants(Ref((*module, name))):
                use = Attribute(
                    place=Place(machine.frame.scope.file.path, line),
                    guard=machine.condition,
                    path=(*module, name),
                    reach=machine.frame.reach,
                    is_caught=Error.NAME in machine.caught,
                    other_starred=tuple(other for other in modules if other != module),
                )
                self._add_use(use)

    def called(
        self,
        callee: Ref,
        arguments: Arguments,
        line: int,
        *,
        is_relayed: bool = False,
        has_fields: bool = False,
    ) -> None:
        machine = self._machine
        if self._wants(Ref(callee.path)):  # Even what may be absent must take its arguments.
            use = Call(
                place=Place(machine.frame.scope.file.path, line),
                guard=machine.condition,
                path=callee.path,
                reach=machine.frame.reach,
                is_caught=Error.TYPE in machine.caught,
                arguments=arguments,
                is_relayed=is_relayed,
                has_fields=has_fields,
            )
            self._add_use(use)

    def called_with(self, callee: Ref, argument: Ref) -> None:
        is_named = paths.dotted(callee.path) and paths.dotted(argument.path)
        if is_named and argument.path[0] != callee.path[0] and not paths.is_standard(argument.path):
            self.record.helpers.add(callee.path)

    def _wants(self, ref: Ref) -> bool:
        """Whether it is a use to record, if this is read in the current statement."""
        path = ref.path
        if ref.is_soft or not self._may_be_compared(path):
            return False
        if self._machine.run.followed_calls or self._machine.frame.is_ignored:
            return False
        if self.visit is not None and self.visit.purpose is Purpose.METHOD:
            receiver = self.visit.receiver
            return path[: len(receiver)] == receiver and not paths.is_vague(path)
        return self._purpose is Purpose.OWN and not paths.is_vague(path)

    def _may_be_compared(self, path: Path) -> bool:
        """A base in any package may inherit from one of those that were asked for."""
        if isinstance(path[0], paths.Bases) and self._packages:
            return not all(map(paths.is_standard, path[0].paths))
        return path[0] in self._packages

    def _add_use(self, use: Use, unit: Place | None = None) -> None:
        if use.guard is not NEVER:
            self.record.uses[UseInUnit(use, unit or self._machine.run.unit)] = None

    def _note_read(self, name: str, value: Value) -> None:
        if not self._is_in_own_unit:
            return
        machine, frame = self._machine, self._machine.frame
        # In an override, `super().name` shows only that the base has it, and not who calls it.
        if frame.function is None or frame.function.name != name:
            self.statements_reading.setdefault(name, set()).add(frame.place)
        if self.visit is None and not machine.run.guards and not machine.run.tries:
            for ref in values.only(value, Ref):
                if not ref.is_soft and ref.path not in machine.run.written:
                    self._first_read.setdefault(ref.path, frame.first_line)

    # The project's own definitions

    def imported_own(self, file: OwnFile) -> None:
        machine = self._machine
        is_loading_already = f"{self._file.source.module}.".startswith(f"{file.source.module}.")
        if not self._is_in_own_unit or is_loading_already:
            return
        caught = Error.NONE
        for block in machine.run.tries:
            # Without another import in its place, the project lacks the module's work all the same.
            if block.has_fallback_import:
                caught |= block.caught
        self._add_edge(Place(file.path, 0), ALWAYS, caught, is_call=False)
        if self._packages and Error.IMPORT not in machine.caught:
            self.record.own_imports[OwnImport(file.path, machine.frame.reach)] = None

    def called_own(self, callee: Function | Class) -> None:
        if isinstance(callee, Class):
            self.handed_over(callee)
        if self._is_in_own_unit:
            # A library calls the methods of its subclasses too, and then nothing catches.
            owner = callee if isinstance(callee, Class) else callee.owner
            has_other_callers = owner is not None and bool(owner.foreign_bases)
            caught = Error.NONE if has_other_callers else self._machine.caught
            self._add_edge(callee.place, ALWAYS, caught, is_call=not has_other_callers)

    def referred_to(self, definition: Function | Class, when: Condition) -> None:
        if self._is_in_own_unit:
            self._add_edge(definition.place, when, Error.NONE, is_call=False)

    def _add_edge(self, target: Place, when: Condition, caught: Error, *, is_call: bool) -> None:
        source = self._machine.run.unit
        when = conditions.all_of([self._machine.condition, when])
        if target != source and when is not NEVER:
            self.record.edges[Edge(source, target, when, caught, is_call)] = None

    def handed_over(self, cls: Class) -> None:
        function = self._machine.frame.function
        is_as_cls = function is not None and function.owner is cls
        (self.record.made_by_itself if is_as_cls else self.record.instantiated).add(cls.place)

    def defined_function(self, function: Function) -> None:
        machine, given = self._machine, unknown_arguments(function)
        if self._is_in_own_unit:
            parent = function.owner.place if function.owner else machine.run.unit
            self._nest(function.place, parent)
            self.waiting.append(Visit(function, given, Purpose.OWN, function.place))
        elif self._purpose is not Purpose.METHOD and _may_write(machine, function):
            count = self._closure_counts[function.node] = (
                self._closure_counts.get(function.node, 0) + 1
            )
            if count <= _MOST_CLOSURES:
                unit, when = machine.run.unit, machine.condition
                self.waiting.append(Visit(function, given, Purpose.CLOSURE, unit, when))

    def defined_class(self, cls: Class) -> None:
        if not self._is_in_own_unit:
            return
        self._nest(cls.place, self._machine.run.unit)
        self.record.subclassed.update(base.place for base in cls.own_order[1:])
        if not self._may_be_compared((paths.Bases(cls.foreign_bases),)):
            return
        for site in (subclasses.subclass_site(cls), *subclasses.override_sites(cls)):
            if site is not None:
                self._add_use(site, unit=cls.place)

    def _nest(self, unit: Place, parent: Place) -> None:
        if unit == parent:  # A lambda on the line of a `def`.
            return
        when = self._machine.condition
        if earlier := self.record.nestings.get(unit):  # It stands in a loop.
            when = conditions.any_of([earlier.when, when])
        self.record.nestings[unit] = Nesting(parent, when)

    # Patches

    def set_attribute(
        self,
        holder: Value,
        name: Value,
        new: Value,
        written: ast.expr | None = None,
        intent: Intent = Intent.NONE,
    ) -> None:
        self._note_saved(name, new)
        for change in writes.changed_attributes(self._machine, holder, name, new):
            self._note_change(change, new, written, intent)
        text = values.constant(name)
        for ref in values.only(holder, Ref):
            if isinstance(text, str) and new and paths.is_on_instance(ref.path):
                self.record.data_set.add((*ref.path, text))

    def set_entry(self, table: Value, key: Value, new: Value, intent: Intent = Intent.NONE) -> None:
        self._note_saved(key, new)
        for change in writes.changed_entries(self._machine, table, key, new):
            self._note_change(change, new, None, intent)

    def _note_saved(self, name: Value, new: Value) -> None:
        text = values.constant(name)
        if isinstance(text, str):
            for ref in values.only(new, Ref):
                self._saved.setdefault(text, set()).add(ref.path)

    def _note_change(
        self, change: Change, new: Value, written: ast.expr | None, intent: Intent
    ) -> None:
        run = self._machine.run
        if self._purpose is Purpose.METHOD or writes.is_mere_data(change, new):
            return
        if writes.puts_original_back(change, new, written):
            return
        depth = writes.author_depth(run.frames, change, new)
        frames = run.frames[depth - 1 :]
        patch = Patch(
            place=frames[0].place,
            guard=writes.guard_of(self._machine, change, depth),
            path=change.path,
            form=change.form,
            alternatives=self._alternatives(change, new),
            stack=tuple(frame.place for frame in frames),
            is_read=self._is_read(change, intent),
            may_create=Intent.MAY_CREATE in intent,
            is_one_of=change.is_one_of,
            is_temporary=Intent.TEMPORARY in intent,
            is_by_method=Intent.BY_METHOD in intent,
            is_used=isinstance(written, ast.Name) and self._is_needed_as_global(change, written),
        )
        # A closure may lead back to the helper that has made it, and to a write that is known.
        write_key = (frames[-1].place, change.path)
        is_repeat = self._purpose is Purpose.CLOSURE and write_key in self._written
        is_ignored = any(frame.is_ignored for frame in frames)
        if patch.guard is not NEVER and not is_ignored and not is_repeat:
            self._written.add(write_key)
            is_plain_read = isinstance(written, ast.Name | ast.Attribute | ast.Subscript)
            write = Write(
                patch,
                units=(run.unit, *(each.function.place for each in run.frames if each.function)),
                needs=writes.needs_of(self._machine, change, intent),
                is_of_kept_value=is_plain_read and len(frames) == 1 and _may_be_any(new),
                is_implied=Intent.IMPLIED in intent,
            )
            self.record.writes[write] = None
            self._visit_as_methods(patch, new)
        if change.form is Form.SET:
            run.written.add(change.path)

    def _alternatives(self, change: Change, new: Value) -> tuple[Alternative, ...]:
        found: dict[Alternative, None] = {}
        for atom, when in new:
            if isinstance(atom, Ref) and atom.path == change.path:
                continue  # A helper gives the original back if it has wrapped that already.
            is_wrapper = isinstance(atom, Function) and calls_original(
                self._machine, atom, change.path, self._saved
            )
            found[Alternative(replacement_of(atom, is_wrapper=is_wrapper), when)] = None
        return tuple(found)

    def _is_read(self, change: Change, intent: Intent) -> bool:
        """Whether the old value is read first: in this run, or above it in the module."""
        run = self._machine.run
        if Intent.MAY_CREATE in intent:
            return False
        if Intent.REPLACES in intent or change.form is Form.DELETE or change.path in run.required:
            return change.path not in run.written or change.path in run.required
        line = self._first_read.get(change.path)
        return line is not None and line < run.unit.line

    def _is_needed_as_global(self, change: Change, written: ast.Name) -> bool:
        """For `lib.helper = helper`: whether the file also calls `helper` by its plain name.

        Code that is put into a library's module needs its globals there.
        """
        file = self._machine.frame.scope.file
        return change.path[-1] == written.id and written.id in file.names_called

    def _visit_as_methods(self, patch: Patch, new: Value) -> None:
        """In a function that is put on a class, `self` is an instance of that class."""
        holder = patch.path[:-1]
        is_wanted = bool(holder) and not self._packages.isdisjoint(paths.packages_of(holder))
        if patch.form is not Form.SET or not is_wanted or not isinstance(patch.path[-1], str):
            return
        receiver = holder if paths.is_on_instance(holder) else (*holder, Hop.INSTANCE)
        for function, when in values.options_of(new, Function):
            is_method = function.style in (Style.PLAIN, Style.PROPERTY) and not function.given
            is_bound_to_it = function.given == (just(Ref(holder)),)
            is_new = (function.node, receiver) not in self._methods_seen
            if is_new and (is_bound_to_it or (is_method and receiver != holder)):
                self._methods_seen.add((function.node, receiver))
                given = Given([just(Ref(receiver))], {}, True, True)
                guard = conditions.all_of([patch.guard, when])
                unit = self._machine.run.unit
                self.waiting.append(Visit(function, given, Purpose.METHOD, unit, guard, receiver))


def _may_be_any(new: Value) -> bool:
    """Whether source does not show what it is, nor that a call has just made it."""
    unknown = [
        atom
        for atom, _ in new
        if isinstance(atom, Unknown) or (isinstance(atom, Ref) and atom.is_soft)
    ]
    return bool(unknown) and len(unknown) + len(values.only(new, Const)) == len(new)


def _may_write(machine: Machine, function: Function) -> bool:
    sets_attributes = function.file.sets_attributes(function.node)
    return sets_attributes or name_takers.takes_names(machine, function.node, function.scope)
