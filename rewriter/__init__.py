"""Change installed libraries at run time, by their structure."""

from rewriter.api import (
    as_codemod,
    child_environment,
    plan,
    restore,
    rewrite,
    run_phase,
    schedule,
    status,
)
from rewriter.errors import DriftError, RewriteError, RewriteWarning
from rewriter.model import Part, Transform
from rewriter.model.edits import (
    add_parameter,
    delete,
    in_context,
    insert_after,
    insert_before,
    leave_alone,
    replace,
)
from rewriter.model.not_given import NOT_GIVEN
from rewriter.model.report import Report
from rewriter.model.substitutes import assign, define, override, wrap

__all__ = [
    "NOT_GIVEN",
    "DriftError",
    "Part",
    "Report",
    "RewriteError",
    "RewriteWarning",
    "Transform",
    "add_parameter",
    "as_codemod",
    "assign",
    "child_environment",
    "define",
    "delete",
    "in_context",
    "insert_after",
    "insert_before",
    "leave_alone",
    "override",
    "plan",
    "replace",
    "restore",
    "rewrite",
    "run_phase",
    "schedule",
    "status",
    "wrap",
]
