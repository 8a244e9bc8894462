"""Functions that break run-time patchers, each with an edit and the same edit made as text.

`python differential_cases.py FOLDER edited|rewritten` prints what can be observed of each, after
editing its file before the import, or after rewriting it in place.
"""

import asyncio
import importlib
import inspect
import json
import pickle
import sys
import textwrap
import traceback
import zipfile
from pathlib import Path
from typing import NamedTuple

import rewriter
from rewriter import add_parameter, insert_after, insert_before, replace


class Case(NamedTuple):
    source: str | bytes
    observe: str  # An expression, in the module's namespace.
    function: str = "f"  # An expression for the function, or with a colon a target's name.
    old: str = "1 + 1"
    new: str = "2 + 40"
    edits: list | None = None  # By default, replace(old, new).
    before: str = ""  # Statements between the import and the rewrite.
    after: str = ""  # Statements after the rewrite.
    zipped: bool = False
    python: tuple = (3, 11)


BASE = "class Base:\n    def f(self): return 'base'\n"
WRAPS = """
import functools
ran = []
def deco(function):
    ran.append(function.__name__)
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return [function(*args, **kwargs)]
    return wrapper
"""
PLAIN = "def f():\n    return 1 + 1\n"

CASES = {
    "super kept": Case(BASE + "class C(Base):\n    def f(self): return super().f(), 1 + 1", "C().f()", "C.f"),
    "super added": Case(
        BASE + "class C(Base):\n    def f(self): return 1 + 1\nclass D(C): pass",
        "D().f()", "C.f", new="super().f(), __class__.__name__",
    ),
    "super added in a local class": Case(
        BASE + "def make():\n    class C(Base):\n        def f(me): return 1 + 1\n    return C\nC = make()",
        "C().f()", "C.f", new="super().f()",
    ),
    "super added in a class method": Case(
        "class B:\n    @classmethod\n    def f(cls): return cls.__name__\n"
        "class C(B):\n    @classmethod\n    def f(cls): return 1 + 1",
        "C.f()", "C.f", new="super().f()",
    ),
    "super removed": Case(
        BASE + "class C(Base):\n    def f(self):\n        'doc'\n        return super().f()",
        "C().f()", "C.f", old="super().f()", new="'own'",
    ),
    "private name in a nested class": Case(
        "class A:\n    class _B:\n        __p = 3\n        def __f(self): return 1 + 1",
        "A._B()._B__f()", ":A._B.__f", new="self.__p",
    ),
    "default names a class attribute": Case(
        "class C:\n    K = 3\n    def f(self, k=K): return k, 1 + 1", "C().f()", "C.f"
    ),
    "nonlocal": Case(
        "def make():\n    n = 0\n    def f():\n        nonlocal n\n        n += 1 + 1\n"
        "    return f, lambda: n\nf, peek = make()",
        "f(), f(), peek()",
    ),
    "last use of a free variable removed": Case(
        "def make(a, b):\n    def f(): return a, b\n    return f\nf = make(1, 2)",
        "f()", old="return a, b", new="return b",
    ),
    "global write": Case("n = 0\ndef f():\n    global n\n    n = 1 + 1", "f(), n"),
    "global rebound later": Case("g = 1\n" + PLAIN, "f()", new="g", after="g = 7"),
    "name bound later": Case("def f(): return late(), 1 + 1", "f()", after="late = lambda: 3"),
    "name bound by a function": Case(
        PLAIN + "def setup():\n    global late\n    late = 3", "setup(), f()", new="late"
    ),
    "comprehension, lambda and nested def": Case(
        "def f(k=2):\n    def g(): return [(lambda: n * k + (1 + 1))() for n in range(3)]\n    return g(), g.__qualname__",
        "f()",
    ),
    "imported module's method": Case("import os\ndef f(): return os.fspath('a'), 1 + 1", "f()"),
    "class method": Case("class C:\n    @classmethod\n    def f(cls): return cls.__name__, 1 + 1", "C.f()", "C.f"),
    "static method": Case("class C:\n    @staticmethod\n    def f(): return 1 + 1", "C().f()", "vars(C)['f']"),
    **{
        f"property {name}": Case(
            "class C:\n    @property\n    def p(self): return self.v, 1 + 1\n"
            "    @p.setter\n    def p(self, v): self.v = v * (2 + 2)\nc = C()",
            "setattr(c, 'p', 1), c.p", function, old,
        )
        for name, function, old in [
            ("getter", "C.p", "1 + 1"),
            ("getter by name", ":C.p", "1 + 1"),
            ("setter", "C.p.fset", "2 + 2"),
            ("setter by name", ":C.p.setter", "2 + 2"),
        ]
    },
    "cached_property": Case(
        "import functools\nclass C:\n    @functools.cached_property\n    def p(self): return 1 + 1", "C().p", "C.p"
    ),
    "wraps stack": Case(WRAPS + "@deco\n@deco\n" + PLAIN, "f(), ran"),
    "wrapped by another library": Case(WRAPS + PLAIN, "f()", before="f = deco(f)"),
    "wrapped through a global": Case(
        PLAIN + "import functools\nold = f\n@functools.wraps(old)\ndef g(): return [old()]", "g()", "g"
    ),
    "wraps that only copies a docstring": Case(
        "import functools\ndef other(): return 5 + 5\n@functools.wraps(other)\n" + PLAIN, "f(), other()"
    ),
    "copied function": Case(
        "import functools, types\ndef g():\n    return 1 + 1\n"
        "f = functools.update_wrapper(types.FunctionType(g.__code__, globals()), g)",
        "f()",
    ),
    "contextmanager": Case(
        "import contextlib\n@contextlib.contextmanager\ndef f():\n    yield 1 + 1", "f().__enter__()"
    ),
    "singledispatch": Case(
        "import functools\n@functools.singledispatch\ndef f(x): return 1 + 1\n"
        "@f.register\ndef _(x: int): return 'int'",
        "f(''), f(0)",
    ),
    "singledispatch variant": Case(
        "import functools\n@functools.singledispatch\ndef f(x): return 'any'\n"
        "@f.register\ndef _(x: int): return 1 + 1\n@f.register\ndef _(x: str): return 'str'",
        "f(''), f(0)", "f.dispatch(int)",
    ),
    **{
        f"warm lru_cache {how}": Case(
            WRAPS + "@deco\n@functools.lru_cache\n" + PLAIN, "f()", function, before="f()"
        )
        for how, function in [("outside", "f"), ("inside", "f.__wrapped__.__wrapped__"), ("by name", ":f")]
    },
    **{
        f"decorator without wraps {how}": Case(
            "def deco(g):\n    def inner(): return [g()]\n    return inner\n@deco\n" + PLAIN, "f()", function
        )
        for how, function in [("by name", ":f"), ("by object", "f")]
    },
    "decorator that is a class": Case(
        "class deco:\n    def __init__(self, g): self.g = g\n    def __call__(self): return [self.g()]\n@deco\n" + PLAIN,
        "f()", ":f",
    ),
    "decorator that makes a class": Case(
        "def deco(g):\n    class Call:\n        def __call__(self): return [g()]\n    return Call()\n@deco\n" + PLAIN,
        "f()", ":f",
    ),
    "references taken earlier": Case(
        "class C:\n    def f(self): return 1 + 1", "alias(None), bound(), D().f(), pickle.loads(kept)(None)", "C.f",
        before="alias, bound, D, kept = C.f, C().f, type('D', (C,), {}), pickle.dumps(C.f)",
    ),
    **{
        f"if and else {how}": Case(
            "import sys\nif not sys:\n    def f(): return 1 + (1)\nelif sys:\n    def f(): return 1 + 1\n"
            "else:\n    def f(): return (1) + 1",
            "f()", function,
        )
        for how, function in [("by name", ":f"), ("by object", "f")]
    },
    "overload": Case(
        "from typing import overload\n@overload\ndef f(x: int): ...\n@overload\ndef f(x: str): ...\ndef f(x): return 1 + 1",
        "f(0)", ":f",
    ),
    "generator": Case("def f():\n    yield 1 + 1", "list(f())"),
    "becomes a generator": Case(PLAIN, "list(f())", old="return 1 + 1", new="yield 3"),
    "coroutine": Case("async def f(): return 1 + 1", "asyncio.run(f())"),
    "asynchronous generator": Case(
        "async def f(): yield 1 + 1\nasync def g(): return [x async for x in f()]", "asyncio.run(g())"
    ),
    "types.coroutine": Case(
        "import types\n@types.coroutine\ndef f():\n    yield\n    return 1 + 1\nasync def g(): return await f()",
        "asyncio.run(g())",
    ),
    "semicolons": Case("def f(): a = 1 + 1; return a;", "f()"),
    "f-string": Case("def f(): return f'{1 + 1:>4}|{1 + 2=}'", "f()"),
    "strings and comments left of the indentation": Case(
        "class C:\n    def f(self):\n        s = '''a\n b\n'''\n# left\n        return s, (\n1 + 1)", "C().f()", "C.f"
    ),
    "lazy annotations": Case(
        "from __future__ import annotations\nfrom typing import TYPE_CHECKING\nif TYPE_CHECKING:\n"
        "    from typing import Union\ndef f(x: Union[int, str] = 0):\n    def g(y: Union): pass\n"
        "    return g.__annotations__, 1 + 1",
        "f()",
    ),
    "defaults do not run again": Case(
        "import itertools\ncounter = itertools.count()\ndef f(k=next(counter)): return k, 1 + 1", "f(), next(counter)"
    ),
    "docstring": Case("def f():\n    'old'\n    return 0", "f.__doc__", old="'old'", new="'new'"),
    "traceback": Case(
        "def f():\n    a = 0\n    return 1 / a", "f()", old="a = 0", new="a = 0\n    b = a",
        edits=[insert_after("a = 0", "b = a")],
    ),
    "one-line block": Case(
        "def f(c):\n    a = 0\n    if c: a = 7\n    return a", "f(True), f(False)",
        old="if c: a = 7", new="if c:\n        a = 7\n        a = 8", edits=[insert_after("a = 7", "a = 8")],
    ),
    "new parameter": Case(
        "import itertools\nn = itertools.count()\nclass C:\n    K = 5\n    def f(self, a=next(n), *, b=2): return a, b",
        "C().f(), C().f(k=1), next(n)", "C.f",
        old="b=2): return a, b", new="b=2, k: int = K + next(n)): return a, b, k",
        edits=[add_parameter("k: int = K + next(n)"), replace("return a, b", "return a, b, k")],
    ),
    "match and except*": Case(
        "def f(x=[1]):\n    try:\n        match x:\n            case [a] if a: x = 1 + 1\n"
        "    except* OSError: pass\n    return x",
        "f()",
    ),
    "CRLF": Case(b"def f():\r\n    s = '''a\r\nb'''\r\n    return s, 1 + 1\r\n", "f()"),
    "CR": Case(b"def f():\r    return 1 + 1\r", "f()"),
    "tabs": Case(
        b"class C:\n\tdef f(self):\n\t\treturn 2\n", "C().f()", "C.f",
        old="return 2", new="if self:\n\t\t\treturn 3\n\t\treturn 2",
        edits=[insert_before("return 2", "if self:\n    return 3")],
    ),
    "BOM": Case("\ufeffdef f(): return 'é', 1 + 1\n".encode(), "f()"),
    "coding line": Case("# coding: latin-1\ndef f(): return 'é', 1 + 1\n".encode("latin-1"), "f()"),
    "form feed and U+2028": Case(
        "s = '\u2028'\n\f\nclass C:\n\f    def f(self):\n        # \f \u2028\n        return '\u2028\x85', 1 + 1\n".encode(),
        "C().f()", "C.f",
    ),
    "no final newline": Case(b"def f():\n    return 1 + 1", "f()"),
    "invalid escape": Case("def f(): return '\\d', 1 + 1", "f()"),
    "zip import": Case(PLAIN, "f()", zipped=True),
    "zip import by name": Case(PLAIN, "f()", ":f", zipped=True),
    "type parameters": Case(
        "class C[T]:\n    def f[U](self, x: U = 0): return T.__name__, U.__name__, 1 + 1", "C().f()", "C.f", python=(3, 12)
    ),
    "type parameter no longer used": Case("def f[T](): return T", "f()", old="return T", new="return 0", python=(3, 12)),
    "type statement and nested quotes": Case(
        'def f():\n    type A = int\n    return f"{f"{1 + 1}" + "\\n"}", A.__name__', "f()", python=(3, 12)
    ),
    "type parameter default": Case(
        "def f[T = int]():\n    a = T.__default__\n    return a", "f()", old="    return a",
        new="    if a:\n        return a, 1", edits=[replace("return a", "if a:\n  return a, 1")], python=(3, 13),
    ),
}  # fmt: skip
CASES = {name: case for name, case in CASES.items() if sys.version_info >= case.python}


def load(folder, name, case, edited):
    data = case.source
    data = data if isinstance(data, bytes) else (textwrap.dedent(data) + "\n").encode()
    if edited:
        assert data.count(case.old.encode()) == 1
        data = data.replace(case.old.encode(), case.new.encode())
    place = folder / f"{name}.zip" if case.zipped else folder
    if case.zipped:
        with zipfile.ZipFile(place, "w") as archive:
            archive.writestr(f"{name}.py", data)
    else:
        (folder / f"{name}.py").write_bytes(data)
    sys.path.insert(0, str(place))
    importlib.invalidate_caches()
    return importlib.import_module(name)


def attempt(compute):
    try:
        return repr(compute())
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} {Path(frame.filename).name}:{frame.lineno} {frame.line}"


def observe(folder, name, case, mode):
    module = load(folder, name, case, mode == "edited")
    scope = vars(module)
    scope.update(asyncio=asyncio, pickle=pickle)
    exec(case.before, scope)
    by_name = case.function.startswith(":")
    if mode == "rewritten":
        target = name + case.function if by_name else eval(case.function, scope)
        rewriter.rewrite(target, *(case.edits or [replace(case.old, case.new)]))
    exec(case.after, scope)
    seen = {"result": attempt(lambda: eval(case.observe, scope)), "names": sorted(scope)}
    if not by_name:
        function = eval(case.function, scope)
        function = getattr(function, "fget", None) or getattr(function, "func", function)
        for label, look in {
            "identity": lambda: (function.__module__, function.__qualname__, function.__doc__),
            "signature": lambda: inspect.signature(function),
            "source": lambda: inspect.getsourcelines(function),
            "pickle": lambda: pickle.dumps(function),
            "kind": lambda: (inspect.isgeneratorfunction(function), inspect.iscoroutinefunction(function)),
        }.items():  # fmt: skip
            seen[label] = attempt(look)
    return seen


if __name__ == "__main__":
    folder, mode = Path(sys.argv[1]), sys.argv[2]
    folder.mkdir()
    observed = {}
    for number, (title, case) in enumerate(CASES.items()):
        try:
            observed[title] = observe(folder, f"case{number}", case, mode)
        except Exception:
            observed[title] = {"failure": traceback.format_exc()}
    print(json.dumps(observed))
