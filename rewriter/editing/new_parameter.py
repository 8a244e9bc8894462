"""The parameter of an `add_parameter` edit: reading it, and writing it into the `def` line."""

import ast

from rewriter.editing import new_names
from rewriter.errors import DriftError, RewriteError
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import indentation
from rewriter.model import Value
from rewriter.patterns import Replacement, Tree, depths, insertion, quote, snippet, splice, tokens
from rewriter.patterns.lexer import Token


class NewParameter(Value):
    """A keyword-only parameter, in pieces of code."""

    name: str
    default: str
    annotation: str | None

    @property
    def text(self) -> str:
        if self.annotation:
            return f"{self.name}: {self.annotation} = {self.default}"
        return f"{self.name}={self.default}"


def read_parameter(written: str, aliases: dict[str, str]) -> NewParameter:
    """Parse `name=default` or `name: annotation = default`. Raises `RewriteError` for other text.

    `aliases` renames the names from `imports=` and `bind=` in the default and the annotation.
    """
    parsed = snippet.read("the parameter", written)
    if not parsed.holes and _as_parameter(parsed.nodes) is not None:
        # The form is right. Read it again with the aliases in its default and its annotation.
        parameter = _as_parameter(new_names.renamed(parsed, aliases).nodes)
        assert parameter is not None
        return parameter
    raise RewriteError(f"add_parameter() takes 'name=default', not\n{quote(written)}")


def _as_parameter(nodes: list[ast.AST]) -> NewParameter | None:
    """The parameter that these statements spell, or None. A parameter parses as one assignment."""
    match nodes:
        case [ast.Assign(targets=[ast.Name(id=name)], value=default)]:
            return NewParameter(name, ast.unparse(default), annotation=None)
        case [ast.AnnAssign(target=ast.Name(id=name), annotation=annotation, value=value)] if value:
            return NewParameter(name, ast.unparse(value), ast.unparse(annotation))
    return None


def with_parameter(tree: Tree, parameter: NewParameter) -> str:
    """The function's text with a keyword-only parameter added at the end, or before `**kwargs`.

    Raises `DriftError` if the function already has a parameter of that name.
    """
    function = tree.function
    arguments = function.args
    if any(old.name == parameter.name for old in parameters_of(arguments)):
        raise DriftError(f"{function.name} already has a parameter named {parameter.name}")
    text = parameter.text
    if not arguments.vararg and not arguments.kwonlyargs:
        text = f"*, {text}"  # Nothing makes it keyword-only yet.
    header = tokens(tree.text, tree.header(function))
    if arguments.kwarg:
        return splice(
            tree.text, [_insertion_before_kwargs(text, header, tree.start(arguments.kwarg))]
        )
    return splice(tree.text, [_insertion_at_end(text, header, tree)])


def _insertion_before_kwargs(text: str, header: list[Token], name_start: int) -> Replacement:
    """The insertion of `text` before the `**` of `**kwargs`, whose name starts at `name_start`."""
    stars = [token for token in header if token.group() == "**" and token.start() < name_start]
    return insertion(stars[-1].start(), f"{text}, ")


def _insertion_at_end(text: str, header: list[Token], tree: Tree) -> Replacement:
    """The insertion that adds `text` to the end of the parameters, in the layout that they have.

    `header` is the tokens of the function from `def` through its colon.
    """
    closing = next(token for token, depth in depths(header) if token.group() == ")" and depth == 0)
    last = header[header.index(closing) - 1]
    if last.group() == "(":  # `f()`
        return insertion(last.end(), text)
    if last.group() != ",":  # `f(a)`
        return insertion(last.end(), f", {text}")
    if "\n" not in tree.text[last.end() : closing.start()]:  # `f(a,)`
        return insertion(last.end(), f" {text}")
    # The list ends in a comma and a line break, so the new parameter gets a line of its own.
    indent = indentation(tree.whole_lines(last.span()))
    return insertion(tree.line_end(last.end()), f"\n{indent}{text},")
