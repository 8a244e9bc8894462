"""Reading an attribute whose name is given as a string."""

from rewriter.audit.reading import member_access
from rewriter.audit.reading.machine import Error, Machine
from rewriter.audit.reading.values import Value


def read_by_name(machine: Machine, holder: Value, name: str) -> Value:
    """`getattr(holder, name)`, which raises if the attribute is gone."""
    machine.frame.attributes_read.add(name)
    value = member_access.attribute(machine, holder, name)
    machine.observer.read_attribute(name, value, machine.frame.first_line)
    machine.require(value, Error.ATTRIBUTE)
    return value
