"""The listing of a trampoline, which has a tripwire: a statement that makes a copy of it fail.

TorchScript, and patchers that `exec` a text, compile what `inspect.getsource` shows. No text can
show a `wrap`, an `override` or a variant, so such a copy would run stock code in silence. The body
in the listing therefore starts with a `raise` that names the change. The function never runs it.
"""

from types import CodeType

from rewriter.locate import Function
from rewriter.model import Draft, Redirect, Transform
from rewriter.planning.function_subject import starting_with
from rewriter.runtime.install.functions import placement


def listing_for_redirect(
    function: Function, text: str, edit: Redirect, transform: Transform
) -> placement.Listing:
    """The listing for a function under `wrap` or `override`. `text` is its `def`, as edited."""
    change = f"{transform.name} sends calls of {function.qualname} to {edit.callee}"
    return _listing(function, text, _raise_statement(change))


def listing_for_variants(
    function: Function, text: str, key: str, code: CodeType
) -> placement.Listing:
    """The listing for a method that runs an instance's variant, if that has the attribute `key`.

    A copy of it fails only for such an instance. `text` is the method's `def` as edited for the
    class, and `code` is what that compiles to.
    """
    change = f"this instance has a change of its own to {function.qualname}"
    has_variant = f"getattr({_instance_expression(code)}, {key!a}, None) is not None"
    statement = f"if {has_variant}: {_raise_statement(change)}"
    return _listing(function, text, statement)


def _instance_expression(method: CodeType) -> str:
    """How a method's body spells its instance: "self", or "args[0]" in `def f(*args)`."""
    if method.co_argcount > 0:
        return method.co_varnames[0]
    # The name after `*` follows those of the keyword-only parameters.
    return f"{method.co_varnames[method.co_kwonlyargcount]}[0]"


def _raise_statement(change: str) -> str:
    """A statement that raises a `RewriteError` about `change`, and needs no name from its module.

    TorchScript cannot compile `__import__`. So it refuses at once, and quotes the line.
    """
    message = f"{change}, which code compiled from this text would leave out"
    return f"raise __import__('rewriter').RewriteError({message!a})"


def _listing(function: Function, text: str, statement: str) -> placement.Listing:
    """A listing in which the `def` has this text, with `statement` at the start of its body."""
    with_tripwire = starting_with(statement, text)
    # Tracebacks show a trampoline at the first line of the `def` alone, so no map is needed.
    return placement.make_listing(function, Draft(with_tripwire), line_map="")
