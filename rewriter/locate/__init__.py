"""The one model of a library's source. Nothing here imports the library that it reads.

| Question                                             | Ask                               |
|------------------------------------------------------|-----------------------------------|
| Which modules are there, and what is their text?     | `Library`, `Source`               |
| Which `def` does a target name?                      | `find_functions`                  |
| What does a dotted name mean? What are its bases?    | `resolver.Resolver`               |
| Does a name mean the same in two modules?            | `referents.Referents`             |
| What is an object? Has it this attribute?            | `objects.surface.Surface`         |
| Which parameters does a function have?               | `parameters`                      |
| Who calls it?                                        | `callers.call_graph.CallGraph`    |
| Which code is behind a name, and has it changed?     | `excerpt`, `fingerprint`          |
| How alike are two pieces of code?                    | `likeness`                        |
| Is the release one that a transform requires?        | `guard`                           |

This file exports what every installation needs. The rest is imported by those who use it.
"""

from rewriter.locate.bytecode import nested_code, parameter_names, replace_in_code, runs_alike
from rewriter.locate.definition import (
    Assignment,
    Binding,
    Class,
    Definition,
    Function,
    Unparsed,
    definitions_in,
    definitions_named,
    functions_in,
)
from rewriter.locate.installed import Installed, source_of
from rewriter.locate.library import Library, ReleaseId
from rewriter.locate.selection import find_definitions, find_functions, find_origin
from rewriter.locate.source import Source, split_lines
