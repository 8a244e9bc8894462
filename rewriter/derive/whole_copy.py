"""For a copy that shares little with its original: a module with the whole copy as an `override`.

Edits would only spell out the old body, and then the new one.
"""

from collections.abc import Iterable

from rewriter.derive import cutouts
from rewriter.derive.cutouts import Substitution
from rewriter.derive.module_text import EditCall, module_text
from rewriter.derive.numbering import NumberedFunction
from rewriter.derive.pair import Copy, Original
from rewriter.derive.translation import Translation, names_in
from rewriter.locate.excerpt import excerpts_of
from rewriter.locate.likeness import likeness
from rewriter.locate.parameters import parameters_of
from rewriter.patterns import Tree, pattern
from rewriter.planning import review

_FEWEST_STATEMENTS = 3  # If both bodies have fewer, one small edit will do for any change.
_LITTLE = 0.25  # The likeness of two bodies below which they share little.


def shares_little(old: NumberedFunction, new: NumberedFunction) -> bool:
    """Whether the copy is new code rather than an edit of the original, judging by their words.

    That is so if the copy keeps at most half of the original's words, and the likeness of the two
    bodies is low. It is never so for two very short functions.
    """
    old_words = old.words(old.body.effective)
    new_words = new.words(new.body.effective)
    if max(_statement_count(old), _statement_count(new)) < _FEWEST_STATEMENTS:
        return False
    # A copy that only adds a lot of code has a low likeness, but is still an edit.
    keeps_most = len(old_words & new_words) > len(old_words) / 2
    return not keeps_most and likeness(old_words, new_words) < _LITTLE


def override_module(copy: Copy, original: Original, translation: Translation) -> str:
    """The text of a module with the copy in it, and a transform that installs it.

    The imports for the copy's globals go inside the function, so that `diff` and `check` can load
    the module without the library. The imports that its default values need go at the top of the
    module as well.
    """
    tree = Tree(copy.text)
    name = f"{tree.function.name.strip('_')}_replacement"
    parameters = parameters_of(tree.function.args)
    defaults = [parameter.default for parameter in parameters if parameter.default is not None]
    top_imports = _imports(translation, sorted(names_in(defaults)))
    function = _function_text(tree, name, _imports(translation, translation.global_names))
    call = EditCall("override", reference=name, options={"reviewed": _reviewed(original)})
    # The copy's annotations may name what is not imported, so they must not be evaluated.
    top_lines = ["from __future__ import annotations", "", *top_imports]
    return module_text(
        original, [call], imports="\n".join(top_lines) + "\n", definitions=f"\n{function}\n\n\n"
    )


def _statement_count(function: NumberedFunction) -> int:
    """How many statements the body has at any depth, less its own docstring and declarations."""
    in_body = len(list(pattern.statements(function.tree))) - 1  # The `def` itself is one of them.
    without_effect = len(function.body.block) - len(function.body.effective)
    return in_body - without_effect


def _imports(translation: Translation, names: Iterable[str]) -> list[str]:
    """The import statements for these globals of the copy, with `import` before `from`."""
    imports = [imported for name in names for imported in translation.imports_for_override(name)]
    imports.sort(key=lambda imported: bool(imported.module))
    return [str(imported) for imported in imports]


def _function_text(tree: Tree, name: str, imports: list[str]) -> str:
    """The text of the function in `tree`, renamed to `name`, without indentation or decorators.

    The statements in `imports` are put at the start of its body.
    """
    importing = cutouts.at_start_of_body(tree, imports)
    text = cutouts.substituted(tree.text, [_renaming(tree, name), importing])
    # Cut off the decorators. The substitutions lie after the header's start, and do not move it.
    header_start, _ = tree.header(tree.function)
    return cutouts.reindented(text[header_start:].rstrip(), old=tree.indent)


def _renaming(tree: Tree, new_name: str) -> Substitution:
    """The substitution that gives the function in `tree` a new name."""
    old_name = tree.function.name
    header_start, _ = tree.header(tree.function)
    # The search starts after the keyword, in which it would find a name such as `f`.
    after_def = tree.text.index("def", header_start) + len("def")
    start = tree.text.index(old_name, after_def)
    return Substitution((start, start + len(old_name)), new_name)


def _reviewed(original: Original) -> str:
    """The value for `reviewed=`, which makes the override drift once the original changes."""
    digest = review.fingerprint(excerpts_of(original.function))
    return f"{original.release.version}:{digest}" if original.release else digest
