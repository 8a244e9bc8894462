"""Does to a project what the comments of a derived module say: `rewrite(...)` for each patch."""

import ast
import re
from collections import defaultdict

_COMMENT = re.compile(
    r"^# rewrite\((?P<use>.+)\) replaces\n(?P<places>(?:#   .*\n)+)", re.MULTILINE
)
_PLACE = re.compile(r"^#   (?P<path>\S+):(?P<line>\d+): ", re.MULTILINE)


def uses_by_place(module):
    """For each path and line, the arguments of `rewrite` that stand for it."""
    uses = defaultdict(list)
    for comment in _COMMENT.finditer(module):
        for place in _PLACE.finditer(comment["places"]):
            uses[place["path"], int(place["line"])].append(comment["use"])
    return uses


def migrated(source, uses_by_line, module_name):
    """A file's text, with calls of `rewrite` in the place of the statements at these lines."""

    class Migration(ast.NodeTransformer):
        def visit(self, node):
            is_simple = isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr)
            if not is_simple or node.lineno not in uses_by_line:
                return self.generic_visit(node)
            value = node.value.args[-1] if isinstance(node, ast.Expr) else node.value
            lines = []
            for use in uses_by_line[node.lineno]:
                use = use.replace("(value)", f"({ast.unparse(value)})")
                lines.append(f"__import__('rewriter').rewrite(__import__({module_name!r}).{use})")
            return ast.parse("\n".join(lines)).body

    return ast.unparse(Migration().visit(ast.parse(source))) + "\n"
