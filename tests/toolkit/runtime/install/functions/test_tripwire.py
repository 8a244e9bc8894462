"""A copy that is compiled from `inspect.getsource` fails, where it would leave a change out."""

import inspect
import textwrap

import pytest

from rewriter import RewriteError, Transform, replace, rewrite, wrap

METHOD = "class C:\n    def f(self):\n        return 1\n"


def doubled(original, *args):
    return 2 * original(*args)


def copy_of(function):
    namespace = {}
    exec(textwrap.dedent(inspect.getsource(function)), namespace)
    return namespace["f"]


@pytest.mark.parametrize(
    ("source", "doc"),
    [
        pytest.param("def f():\n    return 1\n", None, id="plain"),
        pytest.param("def f(): return 1\n", None, id="one line"),
        pytest.param("def f(): \\\n  return 1\n", None, id="continued line"),
        pytest.param("def f():\n\t'doc'\n\treturn 1\n", "doc", id="docstring and tabs"),
        pytest.param("def f():\n    'doc'; return 1\n", None, id="docstring shares its line"),
        pytest.param("def f():\n    'doc'\n", None, id="docstring alone"),
        pytest.param("def f():\n  @id\n  def g(): pass\n  return 1\n", None, id="decorator first"),
        pytest.param("def f(\n):  # a: b\n    # c\n    return 1", None, id="comments"),
        pytest.param("def f():\r\n    return 1\r\n", None, id="windows line ends"),
    ],
)
def test_a_copy_of_a_wrapped_function_raises(toy, source, doc):
    lib = toy.load(source.encode())
    rewrite(Transform("it's é", target="lib:f", edits=wrap(lambda original: 2)))
    copy = copy_of(lib.f)
    with pytest.raises(RewriteError, match="it's é sends calls of f to "):
        copy()
    assert (lib.f(), copy.__doc__) == (2, doc)


def test_the_original_that_a_wrapper_gets_can_be_copied(toy):
    lib = toy.load("def f():\n    return 1\n")
    rewrite(lib.f, replace("1", "5"), wrap(lambda original: copy_of(original)() + 1))
    assert lib.f() == 6


@pytest.mark.parametrize("parameters", ["self", "this, /", "*args", "*args, key=None"])
def test_a_copy_of_a_method_raises_only_for_the_instance_with_a_change(toy, parameters):
    lib = toy.load(METHOD.replace("self", parameters))
    changed = lib.C()
    rewrite(lib.C.f, replace("1", "3"))
    rewrite(changed.f, wrap(doubled), only_instance=True)
    assert copy_of(lib.C.f)(lib.C()) == 3
    with pytest.raises(RewriteError, match=r"this instance has a change of its own to C\.f"):
        copy_of(lib.C.f)(changed)


def test_a_copy_raises_for_every_instance_if_the_class_is_wrapped_too(toy):
    lib = toy.load(METHOD)
    changed = lib.C()
    rewrite(changed.f, replace("1", "3"), only_instance=True)
    rewrite(lib.C.f, wrap(doubled))
    with pytest.raises(RewriteError, match=r"sends calls of C\.f to doubled"):
        copy_of(lib.C.f)(lib.C())
