"""Running a plain libcst transformer over one function."""

import copy

import libcst

from rewriter.editing.layout import step_of
from rewriter.errors import DriftError, RewriteError
from rewriter.patterns import Tree


def transformed(tree: Tree, transformer: libcst.CSTTransformer) -> str:
    """The function's text after a visit to a module that holds it alone."""
    name = type(transformer).__name__
    try:
        # New blocks take the default step, which must be the function's own.
        config = libcst.PartialParserConfig(default_indent=step_of(tree))
        module = libcst.parse_module("if 1:\n" * bool(tree.indent) + tree.text, config)
        block = module.body[0].body if tree.indent else None
        if isinstance(block, libcst.IndentedBlock):
            module = module.with_changes(body=block.body)
    except (libcst.ParserSyntaxError, RecursionError) as error:
        raise DriftError(f"libcst cannot parse the function: {error}") from error
    try:
        # A copy, since the edit runs again whenever the changes on its function change.
        visitor = copy.deepcopy(transformer)
        # libcst's own answer is cached on a class, where its subclasses find it and lose theirs.
        declared = (getattr(kind, "METADATA_DEPENDENCIES", ()) for kind in type(visitor).__mro__)
        needed = frozenset(provider for providers in declared for provider in providers)
        vars(visitor)["get_inherited_dependencies"] = lambda: needed
        edited = (libcst.MetadataWrapper(module) if needed else module).visit(visitor)
        if not isinstance(block, libcst.IndentedBlock):
            return edited.code
        placed = libcst.If(libcst.Integer("1"), block.with_changes(body=edited.body))
        return module.code_for_node(placed).partition("\n")[2]
    except Exception as error:
        raise RewriteError(f"{name} raised {type(error).__name__}: {error}") from error
