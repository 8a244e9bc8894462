"""A rewritten function that is pickled by value, and loaded by another process."""

import pytest

PROGRAM = """
import pathlib, sys, {tool} as tool
from rewriter import add_parameter, replace, rewrite, wrap

def f(x):
    return x + 1

def make():
    return lambda x: x + 1

def scaled(factor):
    return lambda original, *args, **kwargs: factor * original(*args, **kwargs)

def patched(n):
    given = replace("x + 1", "floor(x) + table['n']", bind={{"table": {{"n": n}}}}, imports="from math import floor")
    if "{case}" == "closure":
        rewrite(make, given)
        return make()
    rewrite(f, *{{
        "bind": [replace("1", "n", bind={{"n": n}})],
        "imports": [replace("1", f"floor({{n}}.5)", imports="from math import floor")],
        "wrap": [wrap(scaled(n))],
        "itself": [replace("1", "(n if x > 9 else me(x + 9))", bind={{"me": f, "n": n}})],
        "recursive": [replace("1", "(1 if x > 9 else f(x + 9))"), wrap(scaled(n))],
        "all": [given, add_parameter("k=0"), wrap(scaled(n)), wrap(scaled(n + 1))],
    }}["{case}"])
    return f

if sys.argv[1] == "dump":
    mine = patched(10)
    pathlib.Path("pickle").write_bytes(tool.dumps(mine, **{options}))
    print(mine(2), tool.loads(tool.dumps(mine, **{options}))(2), mine(2))
else:
    own = patched(500) if sys.argv[1] == "before" else None
    expected = own and own(2)
    loaded = tool.loads(pathlib.Path("pickle").read_bytes())
    own = patched(500) if sys.argv[1] == "after" else own
    assert own is None or (own(2) > 500 and expected in (None, own(2)))
    print(loaded(2))
"""


TOOLS = [("cloudpickle", {}), ("dill", {}), ("dill", {"recurse": True})]
CASES = [(*tool, case) for tool in TOOLS for case in ("bind", "imports", "wrap", "closure", "all")]
# dill pickles by name a function that it meets again within itself, and warns of that.
CASES += [(*TOOLS[0], "itself"), (*TOOLS[0], "recursive"), (*TOOLS[2], "recursive")]


@pytest.mark.parametrize(("tool", "options", "case"), CASES, ids=str)
def test_the_result_is_the_same_in_another_process(toy, tool, options, case):
    program = toy.write("program", PROGRAM.format(tool=tool, options=options, case=case))

    def run(*words):
        done = toy.python(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    result, *again = run(program, "dump")
    assert again == [result] * 2 and 3 < int(result) != 502
    assert run("-c", f"import {tool}; print({tool}.load(open('pickle', 'rb'))(2))") == [result]
    assert run(program, "before") == run(program, "after") == [result]
