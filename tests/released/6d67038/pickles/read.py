"""`python read.py TOOL` loads that tool's pickles, and prints what each of them then does.

TOOL.json is what 6d67038 printed. rewriter is not imported beforehand: a pickle must find it.
"""

import importlib
import inspect
import json
import pickle
import sys
from pathlib import Path
from types import FunctionType

import scales


def traced(function, *values):
    """Call a function as torch.fx does: by a copy whose parameters are all positional."""
    code = function.__code__
    flags = code.co_flags & ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    code = code.replace(co_flags=flags, co_argcount=len(values), co_kwonlyargcount=0)
    return FunctionType(code, function.__globals__, closure=function.__closure__)(*values)


def use_function(function):
    parameters = inspect.signature(function).parameters
    values = [5, *(parameter.default for parameter in list(parameters.values())[1:])]
    return [function(5), function(5, k=1), traced(function, *values), list(parameters)]


def use_method(method):
    model = scales.Model(2)
    return [method(model, 5), method(model, 5, k=1), traced(method, model, 5, 1)]


def use_class(cls):
    return [cls().forward(5), cls().forward(5, k=1), traced(cls.forward, cls(), 5, 1)]


def use_instance(model):
    from rewriter import restore

    results = [model.forward(5), scales.Model(2).forward(5)]
    restore(model.forward, only_instance=True)
    return [*results, model.forward(5)]


def use_transform(transform):
    from rewriter import rewrite

    with rewrite(transform) as report:
        return [report.outcome, scales.weigh(5), scales.LIMIT, dict(scales.TABLE)]


USES = {
    "function": use_function,
    "method": use_method,
    "class": use_class,
    "instance": use_instance,
    "transform": use_transform,
}

tool = sys.argv[1]
loads = importlib.import_module(tool.partition("-")[0]).loads
table = pickle.loads(Path(__file__).with_name(f"{tool}.pickle").read_bytes())
lines = []
for name in sorted(table):
    use = USES[name.partition(":")[0]]
    lines.append(f"  {json.dumps(name)}: {json.dumps(use(loads(table[name])))}")
print("{", ",\n".join(lines), "}", sep="\n")
