"""Finding boolean-mask indexing, and telling where `static-masks` has a static form for it."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from rewriter_transforms.masks import sites as mask_sites

SUMMARY = "boolean-mask indexing, and whether static-masks handles it"

_Parents = Mapping[ast.AST, ast.AST]
_Mentions = Callable[[str], Iterable[ast.AST]]

# A bracket that holds more than constants, and does not follow the name of a generic type.
_INDEX = re.compile(
    r"\[(?<!\btuple\[)(?<!\blist\[)(?<!\bdict\[)(?<!Optional\[)(?<!Union\[)(?<!Unpack\[)"
    r"""(?!(?:[-\d\s:,.]|None\b|"\w*")*+\])"""
)


def may_hold(text: str) -> bool:
    return "masked_select" in text or _INDEX.search(text) is not None


def sites(parents: _Parents, mentions: _Mentions) -> Iterator[tuple[ast.AST, bool]]:
    for node, parent in parents.items():
        if (
            type(node) is ast.Subscript
            and mask_sites.holds_mask(node.slice, lambda name: _is_given_a_mask(name, mentions))
            and not _is_annotation(node, parents)
            and not _is_paired(parent, node)
        ):
            site, is_idiom = _site(node, parents)
            yield site, is_idiom and mask_sites.can_be_static(node.slice)
        elif type(node) is ast.Call and getattr(node.func, "attr", None) == "masked_select":
            site, is_idiom = _site(node, parents)
            is_plain = not node.keywords and ast.Starred not in map(type, node.args)
            is_function = ast.unparse(node.func) == "torch.masked_select"
            yield site, is_idiom and is_plain and len(node.args) == 1 + is_function


def _site(node: ast.Subscript | ast.Call, parents: _Parents) -> tuple[ast.AST, bool]:
    """The store or reduction around an index, and whether it is one that can be static."""
    parent = parents[node]
    if isinstance(parent, ast.Assign | ast.AugAssign) and _target(parent) is node:
        assert isinstance(node, ast.Subscript)
        is_paired = _is_paired(parent, parent.value)
        is_known = not isinstance(getattr(parent, "op", None), ast.MatMult)
        return parent, is_known and (is_paired or not mask_sites.varies(parent.value, node.slice))
    call = parents[parent] if isinstance(parent, ast.Attribute) else parent
    if isinstance(call, ast.Call) and mask_sites.reduced(call) is node:
        return call, True
    is_method = isinstance(call, ast.Call) and call.func is parent
    return (call if is_method else node), False


def _target(store: ast.Assign | ast.AugAssign) -> ast.expr | None:
    if isinstance(store, ast.AugAssign):
        return store.target
    return store.targets[0] if len(store.targets) == 1 else None


def _is_paired(store: ast.AST, value: ast.AST) -> bool:
    """Whether `value` is the `y[m]` of `x[m] = y[m]`, which is one site."""
    if not isinstance(store, ast.Assign | ast.AugAssign) or store.value is not value:
        return False
    target = _target(store)
    return (
        isinstance(target, ast.Subscript)
        and isinstance(value, ast.Subscript)
        and ast.dump(target.slice) == ast.dump(value.slice)
        and mask_sites.is_pure(target.value, value)
    )


def _is_annotation(node: ast.AST, parents: _Parents) -> bool:
    while not isinstance(node, ast.stmt) and node in parents:
        node, child = parents[node], node
        if child is getattr(node, "annotation", None) or child is getattr(node, "returns", None):
            return True
    return False


def _is_given_a_mask(name: str, mentions: _Mentions, seen: tuple[str, ...] = ()) -> bool | None:
    """What the function's other lines tell of a variable. None if nothing."""
    if name in seen or len(seen) > 3:
        return None

    def known(other: str) -> bool | None:
        return _is_given_a_mask(other, mentions, (*seen, name))

    verdict = None
    word = re.escape(name)
    for node in mentions(rf"(?s)^{word}\s*[:=]|^for {word} in range|^(async )?def .*BoolTensor"):
        match node:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                if mask_sites.looks_like_mask(value, known):
                    return True
                if isinstance(value, ast.Call) and not mask_sites.can_hold(value):
                    verdict = False
            case ast.For():
                verdict = False
            case ast.FunctionDef(args=given) | ast.AsyncFunctionDef(args=given):
                parameters = (*given.posonlyargs, *given.args, *given.kwonlyargs)
                types = (each.annotation for each in parameters if each.arg == name)
                if any(each and "BoolTensor" in ast.unparse(each) for each in types):
                    return True
    return verdict
