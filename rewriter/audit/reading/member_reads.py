"""Reading an attribute in a way that raises if it is gone."""

from rewriter.audit.reading import member_access, values
from rewriter.audit.reading.machine import Error, Machine
from rewriter.audit.reading.values import UNKNOWN, Option, Ref, Value


def read_by_name(machine: Machine, holder: Value, name: str, line: int | None = None) -> Value:
    """`holder.name` or `getattr(holder, name)`. `line` is the statement's first by default."""
    machine.frame.attributes_read.add(name)
    value = read = member_access.attribute(machine, holder, name)
    if name in member_access.VERSION_NAMES:  # Its value is a version, but it may be gone as well.
        refs = values.options_of(holder, Ref)
        read = tuple(Option(Ref((*ref.path, name)), when) for ref, when in refs)
    machine.observer.read_attribute(name, read, line or machine.frame.first_line)
    if read is not UNKNOWN:
        machine.require(read, Error.ATTRIBUTE)
    return value
