"""The comparisons in `operator`, which a helper that tests versions is often given."""

from rewriter.audit.reading import values
from rewriter.audit.reading.idiom_table import Invocation, function_idiom
from rewriter.audit.reading.predicates import OPERATORS, compared
from rewriter.audit.reading.values import Value


@function_idiom(*(f"operator.{name}" for name in OPERATORS))
def compare(call: Invocation) -> Value:
    """`operator.ge(a, b)` is `a >= b`."""
    return values.as_test(compared(call.given.at(0), OPERATORS[call.name], call.given.at(1)))
