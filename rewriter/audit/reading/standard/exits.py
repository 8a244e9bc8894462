"""Calls after which nothing more runs, and so which may end a guard as `return` does."""

from rewriter.audit.reading.idiom_table import Invocation, function_idiom
from rewriter.audit.reading.values import NO_RETURN, Value


@function_idiom("sys.exit", "os._exit", "pytest.skip", "pytest.xfail")
def never_returns(call: Invocation) -> Value:
    return NO_RETURN
