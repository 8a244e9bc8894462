"""`import` and `from ... import`, of the project's own modules and of other packages."""

import ast

from rewriter.audit.reading import member_access, values
from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.machine import Error, Machine
from rewriter.audit.reading.stores import set_name
from rewriter.audit.reading.values import Imported, Module, Ref, Value, just


def load_module(machine: Machine, module: Value) -> None:
    """The program imports these, and so raises if they are gone."""
    for atom, when in module:
        if isinstance(atom, Ref):
            machine.observer.imported(atom, when, takes_name=False)
        elif isinstance(atom, Module):
            for block in machine.run.tries:
                block.imports_own = True
            with machine.guarded(when):
                for file in machine.modules.files_loaded_by(atom.name):
                    machine.observer.imported_own(file)
    machine.require(module, Error.IMPORT)


def run_import(machine: Machine, node: ast.Import) -> None:
    importer = machine.frame.scope.file.source
    for alias in node.names:
        module = machine.modules.named(alias.name, importer)
        load_module(machine, just(module))
        top = alias.name.partition(".")[0]
        if alias.asname is not None:
            set_name(machine, alias.asname, just(module))
        elif isinstance(module, Module) and top != alias.name:
            # Even if the top is a namespace that other distributions share.
            set_name(machine, top, just(Module(top)))
        else:
            set_name(machine, top, just(machine.modules.named(top, importer)))


def run_import_from(machine: Machine, node: ast.ImportFrom) -> None:
    modules, importer = machine.modules, machine.frame.scope.file.source
    dotted = node.module or ""
    home = modules.relative(dotted, node.level, importer) if node.level else None
    for alias in node.names:
        own_home = home
        if own_home is None:
            named = modules.named(dotted, importer)
            # The project may have one module in a namespace that is otherwise another's.
            if isinstance(named, Ref) and not modules.exists(f"{dotted}.{alias.name}"):
                _from_other_package(machine, named, alias)
                continue
            own_home = named if isinstance(named, Module) else Module(dotted)
        _from_own_module(machine, own_home, alias)


def _from_own_module(machine: Machine, home: Module, alias: ast.alias) -> None:
    load_module(machine, just(Module(f"{home.name}.{alias.name}".removeprefix("."))))
    if alias.name == "*":
        machine.frame.scope.starred.append(home.name)
        return
    set_name(machine, alias.asname or alias.name, just(Imported(home.name, alias.name)))


def _from_other_package(machine: Machine, home: Ref, alias: ast.alias) -> None:
    if alias.name == "*":
        load_module(machine, just(home))
        machine.frame.scope.foreign_starred.append(home.path)
        return
    machine.observer.imported(Ref((*home.path, alias.name)), ALWAYS, takes_name=True)
    value = member_access.attribute(machine, just(home), alias.name)
    machine.require(value if values.only(value, Ref) else just(home), Error.IMPORT)
    set_name(machine, alias.asname or alias.name, value)
