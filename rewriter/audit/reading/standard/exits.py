"""Calls that keep code from running, and so may end a guard as `return` does."""

from rewriter.audit.reading import values
from rewriter.audit.reading.idiom_table import Invocation, function_idiom, method_idiom
from rewriter.audit.reading.values import NO_RETURN, PROBING, UNKNOWN, Test, Value


@function_idiom("sys.exit", "os._exit", "pytest.skip", "pytest.xfail")
def never_returns(call: Invocation) -> Value:
    return NO_RETURN


@method_idiom("skipTest")
def skips_test(call: Invocation) -> Value:
    return NO_RETURN


@function_idiom("pytest.mark.skipif", "unittest.skipIf", "unittest.skipUnless")
def skipping_decorator(call: Invocation) -> Value:
    """One that tests a release counts as such a test, wherever it is put on later."""
    condition = call.given.at(0, "condition")
    return PROBING if condition is PROBING or values.only(condition, Test) else UNKNOWN
