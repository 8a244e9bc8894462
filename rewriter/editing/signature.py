"""The `def` line: adding a parameter, and refusing what cannot change once it has run."""

import ast
from typing import NamedTuple

from rewriter.editing import new_names
from rewriter.errors import DriftError, RewriteError
from rewriter.locate.syntax import indentation
from rewriter.patterns import Tree, quote, sequences, snippet, splice

SIGNATURE_ADVICE = (
    "The `def` line ran when the module was imported, so editing it has no effect: use "
    "add_parameter() for a new parameter, or wrap() to pass other arguments."
)


class Parameter(NamedTuple):
    name: str
    default: str
    annotation: str | None
    text: str


def read_parameter(written: str, aliases: dict[str, str]) -> Parameter:
    parsed = snippet.read("the parameter", written)
    node = parsed.nodes[0] if len(parsed.nodes) == 1 else None
    targets = getattr(node, "targets", [getattr(node, "target", None)])
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign) and node.value and not parsed.holes
    if not is_assignment or len(targets) != 1 or not isinstance(targets[0], ast.Name):
        raise RewriteError(f"add_parameter() takes 'name=default', not\n{quote(written)}")
    parsed = new_names.renamed(parsed, aliases)
    (node,) = parsed.nodes
    annotation = ast.unparse(node.annotation) if isinstance(node, ast.AnnAssign) else None
    default = ast.unparse(node.value)
    name = targets[0].id
    text = f"{name}: {annotation} = {default}" if annotation else f"{name}={default}"
    return Parameter(name, default, annotation, text)


def with_parameter(tree: Tree, parameter: Parameter) -> str:
    function, text = tree.function, parameter.text
    arguments = function.args
    if any(isinstance(n, ast.arg) and n.arg == parameter.name for n in ast.walk(arguments)):
        raise DriftError(f"{function.name} already has a parameter named {parameter.name}")
    if not arguments.vararg and not arguments.kwonlyargs:
        text = f"*, {text}"
    header = snippet.tokens(tree.text, tree.header(function))
    if arguments.kwarg:
        name = tree.span(arguments.kwarg)[0]
        at = max(token.start() for token in header if token[0] == "**" and token.start() < name)
        return splice(tree.text, [(at, at, f"{text}, ")])
    closing = next(end for end, depth in snippet.depths(header) if end[0] == ")" and not depth)
    last = header[header.index(closing) - 1]
    if last[0] == "," and "\n" in tree.text[last.end() : closing.start()]:
        at = tree.line_end(last.end())
        return splice(tree.text, [(at, at, f"\n{indentation(tree.whole_lines((at, at)))}{text},")])
    joint = {"(": "", ",": " "}.get(last[0], ", ")
    return splice(tree.text, [(last.end(), last.end(), joint + text)])


def with_comment(tree: Tree, comment: str) -> str:
    at = tree.line_start(tree.header(tree.function)[0])
    return splice(tree.text, [(at, at, f"{tree.indent}# {comment}\n")])


def advice_for(tree: Tree, node: ast.AST) -> str | None:
    """Why a node cannot be edited, if it lies outside the function's body."""
    function = tree.function
    top = next((child for child, parent in tree.ancestors(node) if parent is function), function)
    if top is not function and isinstance(top, ast.stmt):
        return None
    return snippet.DECORATOR_ADVICE if top in function.decorator_list else SIGNATURE_ADVICE


def is_annotation(tree: Tree, node: ast.AST) -> bool:
    around = tree.ancestors(node)
    return any(isinstance(up, ast.arg) or child is tree.function.returns for child, up in around)


def check_unchanged(before: Tree, after: Tree) -> None:
    """Refuse an edit that reached outside the body."""
    old, new = before.function, after.function
    if len(after.body) != 1 or type(old) is not type(new):
        raise DriftError(
            f"the edit did not leave one function of the same kind. {SIGNATURE_ADVICE}"
        )
    for field in (name for name in old._fields if name != "body"):
        if sequences.shape(getattr(old, field)) != sequences.shape(getattr(new, field)):
            if field == "decorator_list":
                raise DriftError(f"the edit changes a decorator. {snippet.DECORATOR_ADVICE}")
            raise DriftError(f"the edit changes the signature. {SIGNATURE_ADVICE}")
