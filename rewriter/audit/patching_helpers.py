"""A quick look at whether another package's function may patch the object that it is given.

A yes only means that its package is worth reading along with the project.
"""

import ast

from rewriter.audit.checks.lookup import Lookup
from rewriter.audit.reading.paths import Path
from rewriter.locate.syntax import FunctionNode, parse_statement

_DEEPEST_CALL = 2  # How many calls below the helper the write may stand.


def changes_its_argument(path: Path, lookup: Lookup, depth: int = 0) -> bool:
    """Whether the function at a path sets an attribute of a parameter, or hands one to such."""
    for function in lookup.functions(lookup.find(path)):
        tree = parse_statement(function.text)
        assert isinstance(tree, FunctionNode)
        parameters = {node.arg for node in ast.walk(tree.args) if isinstance(node, ast.arg)}
        if "." in function.target.qualname:
            parameters -= {node.arg for node in tree.args.args[:1]}  # A method's own instance.
        module = tuple(function.target.module.split("."))
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(ast.Name(name), ctx=ast.Store()) if name in parameters:
                    return True
                case ast.Call(ast.Name(callee), [ast.Name(name), *_]) if name in parameters:
                    if callee == "setattr":
                        return True
                    is_followed = depth < _DEEPEST_CALL
                    if is_followed and changes_its_argument((*module, callee), lookup, depth + 1):
                        return True
    return False
