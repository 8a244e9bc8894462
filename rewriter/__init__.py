"""Change functions of installed libraries at run time, by their structure."""

from rewriter.api import plan, restore, rewrite, run_phase, schedule, status
from rewriter.edits import add_parameter, delete, insert_after, insert_before, replace, wrap
from rewriter.errors import RewriteError
from rewriter.report import Report
from rewriter.transform import Part, Transform

__all__ = [
    "Part",
    "Report",
    "RewriteError",
    "Transform",
    "add_parameter",
    "delete",
    "insert_after",
    "insert_before",
    "plan",
    "replace",
    "restore",
    "rewrite",
    "run_phase",
    "schedule",
    "status",
    "wrap",
]
