"""What a user declares and gets back, as values: targets, edits, transforms and reports."""

from rewriter.model.draft import HOLDER, Draft, holder_attribute, import_as
from rewriter.model.edits import ByPattern, Count, Edit, InContext, LeftAlone, WithNames, as_edit
from rewriter.model.live import Author, Live, held_objects
from rewriter.model.report import Outcome, Report, Result, gravest
from rewriter.model.substitutes import Assign, Define, Override, Rebind, Redirect, Wrap
from rewriter.model.target import Key, Target, as_regex, fits_glob
from rewriter.model.transform import ALL_OTHERS, AT_IMPORT, AdHoc, Part, Transform
from rewriter.model.value import Value, fields, replaced
