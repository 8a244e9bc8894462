"""From a target to a definition in a library's source, without importing the library."""

from rewriter.locate.bytecode import mapped, nested, parameter_groups, runs_alike
from rewriter.locate.definition import (
    Assignment,
    Binding,
    Class,
    Definition,
    Function,
    Unparsed,
    defined,
    functions_in,
)
from rewriter.locate.installed import Installed, source_of
from rewriter.locate.library import Library
from rewriter.locate.source import Source, split_lines
