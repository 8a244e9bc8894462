"""The forms that bind a name as the patch does: `assign` and `define`."""

import ast
from contextlib import suppress
from dataclasses import replace

from rewriter.audit.checks.context import Context
from rewriter.audit.report.site_kinds import SiteKind
from rewriter.derive.module_text import EditCall, Options, one_line_literal
from rewriter.derive.project.derived_transform import DerivedTransform, Form, UnfitError
from rewriter.derive.project.fingerprints import reviewed_binding
from rewriter.derive.project.moved_function import moved_function, outer_names
from rewriter.derive.project.own_code import PLACE_BOUND, OwnCode
from rewriter.derive.project.patch_function import patch_function
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.locate.excerpt import excerpts_behind
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.syntax import parse_statement
from rewriter.model import Target

_VALUE = "value"  # The parameter of a printed function that takes the whole new value.
_VALUE_NOTE = f"`{_VALUE}` is what the statement sets, which only the project can make"
_OPERAND_NOTE = f"`{_VALUE}` is the statement's right side"
# Code that runs later than the statement, or that only a function can have.
_UNMOVABLE = (ast.Lambda, ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)
_IMMUTABLE = (ast.Constant, ast.JoinedStr, ast.Tuple)


class BindingForms:
    def __init__(self, context: Context, code: OwnCode) -> None:
        self._context = context
        self._code = code

    def binding(self, statement: PatchStatement) -> DerivedTransform:
        """With the value written out if that can be done, and else as a parameter."""
        bare = self._without_value(statement)
        if isinstance(statement.spot.node, ast.AugAssign) and statement.value is not None:
            return self._augmented(bare, statement, statement.spot.node)
        ways = [self._with_expression, self._with_moved_function]
        if self._code.patches_on_import(statement.spot.module.source):
            ways.reverse()  # An import of that file would make its other patches too.
        for way in ways:
            with suppress(UnfitError):
                return way(bare, statement)
        return _with_call(bare, reference=_VALUE, variables=(_VALUE,)).noting(_VALUE_NOTE)

    def _without_value(self, statement: PatchStatement) -> DerivedTransform:
        target = statement.target
        exists = self._context.now.resolver.resolve(target).exists
        is_new = self._looks_new(statement) if exists is None else not exists
        if is_new:
            derived = DerivedTransform(Form.DEFINE, target, (EditCall("define"),))
        else:
            options, notes = reviewed_binding(statement, self._context)
            call = EditCall("assign", options=options)
            derived = DerivedTransform(Form.ASSIGN, target, (call,), notes=notes)
        if exists is not None:
            return derived
        failure = "does" if is_new else "does not"
        return derived.deviating(
            f"source does not show whether {target.spelled} exists: "
            f"if it {failure}, this drifts where the patch would not"
        )

    def _looks_new(self, statement: PatchStatement) -> bool:
        """A guess, where source cannot tell: whether nothing suggests that the name exists."""
        target, lookup = statement.target, self._context.now
        if statement.row.kind is SiteKind.NEW:
            return True
        if statement.patch.is_read or lookup.find(statement.patch.path).is_there:
            return False
        container = lookup.resolver.resolve(Target(target.module, target.container))
        source = lookup.shelf.source((container.home or target).module)
        if target.key is not None:
            return source is None or not source.may_mention(target.key.code.strip("'"))
        name = target.qualname.rpartition(".")[2]
        return name.startswith("_") and not name.endswith("__")

    def _with_expression(
        self, bare: DerivedTransform, statement: PatchStatement
    ) -> DerivedTransform:
        value = statement.value
        if value is None or not statement.is_direct:
            raise UnfitError("the statement does not show the new value")
        match value.node:
            case ast.Constant(str(text)):
                return _with_call(bare, reference=one_line_literal(text))
            case ast.Constant(None | int() as constant):
                return _with_call(bare, reference=repr(constant))
        return _with_call(bare, self._code_options(value, ast.unparse(value.node), bare.target))

    def _with_moved_function(
        self, bare: DerivedTransform, statement: PatchStatement
    ) -> DerivedTransform:
        function = patch_function(statement, self._code)
        has_own_identity = function.other_reads or function.factory is not None
        is_decorated = function.descriptors or getattr(function.node, "decorator_list", None)
        if has_own_identity or is_decorated or statement.row.kind is SiteKind.WRAPPER:
            raise UnfitError("only the project can make the function")
        moved = moved_function(function, self._code)
        return replace(bare, function=moved, variables=moved.variables)

    def _augmented(
        self, bare: DerivedTransform, statement: PatchStatement, node: ast.AugAssign
    ) -> DerivedTransform:
        """For `lib.LIMIT += 1`."""
        assert statement.value is not None

        def code_with(operand: ast.expr) -> str:
            return ast.unparse(ast.BinOp(ast.Name("$MATCH"), node.op, operand))

        try:
            options = self._code_options(statement.value, code_with(node.value), bare.target)
            derived = _with_call(bare, options)
        except UnfitError:
            options = {"code": code_with(ast.Name(_VALUE)), "bind": {_VALUE: _VALUE}}
            derived = _with_call(bare, options, variables=(_VALUE,)).noting(_OPERAND_NOTE)
        excerpts = excerpts_behind(self._context.now.shelf, bare.target)
        statements = [parse_statement(excerpt.code) for excerpt in excerpts]
        old_values = [getattr(each, "value", None) for each in statements]
        if old_values and all(isinstance(each, _IMMUTABLE) for each in old_values):
            return derived
        return derived.deviating(
            "it makes a new value, where the patch may change the old in place"
        )

    def _code_options(self, expression: Spot, text: str, target: Target) -> Options:
        """`code=` and `imports=`. Raises `UnfitError` if the library's module cannot run it."""
        assert isinstance(expression.node, ast.expr)
        has_dollar = "$" in ast.unparse(expression.node)  # In an f-string it would start a hole.
        if has_dollar or any(isinstance(node, _UNMOVABLE) for node in ast.walk(expression.node)):
            raise UnfitError("the value cannot be written as `code=`")
        imports = []
        for name in outer_names(expression.node):
            if name in PLACE_BOUND:
                raise UnfitError(f"the value uses `{name}`")
            if self._code.is_builtin(expression, name):
                if self._context.now.resolver.resolve(Target(target.module, name)).exists:
                    imports.append(f"from builtins import {name}")
            elif statements := self._code.imports_for(expression, name):
                imports += statements
            else:
                raise UnfitError(f"`{name}` cannot be imported")
        return {"code": text, "imports": imports} if imports else {"code": text}


def _with_call(
    bare: DerivedTransform,
    options: Options | None = None,
    *,
    reference: str = "",
    variables: tuple[str, ...] = (),
) -> DerivedTransform:
    (call,) = bare.calls
    with_value = replace(call, reference=reference, options=(options or {}) | call.options)
    return replace(bare, calls=(with_value,), variables=variables)
