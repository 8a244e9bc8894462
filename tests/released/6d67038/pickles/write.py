"""Wrote the pickles and fingerprints here, with 6d67038 on Python 3.11.

    python write.py pickles         writes TOOL.pickle, a table from each case to its pickle
    python write.py fingerprints    prints what `datasets` hashes each case to

What this file defines lies in `__main__`, so cloudpickle and dill pickle it by value. Its text is
in the fingerprints, down to the columns. rewriter has to lie in a folder called site-packages:
dill pickles any other module by value, and fails on one that a dispatching method refers to.
"""

import json
import pickle
import sys
from functools import partial
from pathlib import Path
from types import FunctionType

import cloudpickle
import dill
import scales

from rewriter import (
    Part,
    Transform,
    add_parameter,
    assign,
    define,
    delete,
    insert_after,
    insert_before,
    leave_alone,
    override,
    replace,
    rewrite,
    wrap,
)


def plain(x, *, k=0):
    return x + 1 + k


def tripled(original, *args, **kwargs):
    return 3 * original(*args, **kwargs)


def squared(x, *, k=0):
    return x * x + k


def above_base(self, x, *, k=0):
    return super().forward(x) - x - k


class Local:
    def forward(self, x, *, k=0):
        return x + 1 + k


GIVEN = replace("x + 1", "floor(x / 2) + n", bind={"n": 20}, imports="from math import floor")
FUNCTIONS = {
    "text": [replace("x + 1", "x + 2")],
    "imports and bind": [GIVEN],
    "add_parameter": [add_parameter("m: int = 30"), replace("x + 1", "x + m")],
    "wrap": [wrap(tripled)],
    "wrap by name": [wrap("scales:doubled")],
    "override": [override(squared)],
    "override by name": [override("scales:negated")],
    "all at once": [GIVEN, add_parameter("m=0"), wrap(tripled), wrap(scales.doubled)],
}
METHODS = {
    "added super": [replace("self.weight", "super().forward(x)")],
    "override with super": [override(above_base)],
    "override by name with super": [override("scales:with_super")],
}
INSTANCES = {
    "text": [replace("x * self.weight", "$MATCH + n", bind={"n": 5})],
    "wrap": [wrap(scales.doubled)],
    "override": [override(scales.with_super)],
    "override by name": [override("scales:with_super")],
}
TEXT_EDITS = {
    "replace": [replace("x + 1", "floor(x) + n", bind={"n": 2}, imports="from math import floor")],
    "template function": [replace("x + 1", scales.plus_seven, count=range(1, 3))],
    "insert_before": [insert_before("return int(y)", "y += 10")],
    "insert_after": [insert_after("y = x + 1", "y *= 10", optional=True, unless="y *= 10")],
    "delete": [delete("y = x + 1")],
    "add_parameter": [add_parameter("m=30"), replace("x + 1", "x + m")],
    "wrap": [wrap(scales.doubled)],
    "override": [override("scales:negated", ignore_parameters="k")],
}
TRANSFORMS = {
    name: Transform("t", target="scales:weigh", edits=e) for name, e in TEXT_EDITS.items()
}
TRANSFORMS["assign and define"] = Transform(
    "t",
    parts=[
        Part(target="scales:LIMIT", edits=assign(code="$MATCH + n", bind={"n": 1})),
        Part(target="scales:TABLE['a']", edits=assign(8)),
        Part(target="scales:TABLE['b']", edits=define(9)),
    ],
    after="other",
)
LEFT_ALONE = Transform(
    "t", target="scales:weigh", edits=replace("x + 1", leave_alone("it is fine"), optional=True)
)


def nameless(function):
    """A copy that no name leads to, and that is therefore pickled by value."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def by_reference():
    """The cases that the standard library can pickle too."""
    for name, edits in INSTANCES.items():
        model = scales.Model(2)
        with rewrite(model.forward, *edits, only_instance=True):
            yield f"instance: {name}", model
    for name, transform in TRANSFORMS.items():
        yield f"transform: {name}", transform


def by_value():
    for name, edits in FUNCTIONS.items():
        with rewrite(plain, *edits):
            yield f"function: {name}", plain
    for name, edits in METHODS.items():
        with rewrite(scales.Model.forward, *edits):
            yield f"method: {name}", nameless(scales.Model.forward)
    one = Local()
    with rewrite(one.forward, replace("x + 1", "x + 2"), only_instance=True):
        yield "class: dispatches to instances", Local


def write_pickles():
    tools = {
        "pickle": pickle.dumps,
        "cloudpickle": cloudpickle.dumps,
        "dill": dill.dumps,
        "dill-recurse": partial(dill.dumps, recurse=True),
    }
    for tool, dumps in tools.items():
        table = {name: dumps(value) for name, value in by_reference()}
        if tool != "pickle":
            table |= {name: dumps(value) for name, value in by_value()}
            table["transform: leave_alone"] = dumps(LEFT_ALONE)
        Path(__file__).with_name(f"{tool}.pickle").write_bytes(pickle.dumps(table))


def print_fingerprints():
    from datasets.fingerprint import Hasher

    table = {name: Hasher.hash(value) for name, value in by_reference()}
    table |= {name: Hasher.hash(value) for name, value in by_value()}
    one = Local()
    with rewrite(one.forward, GIVEN, wrap(tripled), only_instance=True):
        table["method of one instance"] = Hasher.hash(one.forward)
    print(json.dumps(table, indent=2))


{"pickles": write_pickles, "fingerprints": print_fingerprints}[sys.argv[1]]()
