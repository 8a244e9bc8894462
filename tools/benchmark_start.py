"""What rewriter costs a process, beside patchy and plain libcst, on `_inner_training_loop`.

    python3.11 tools/benchmark_start.py [--rounds N] [--only TITLE]

Fresh processes take turns, and each ratio is the median over the pairs that ran next to each
other. The clock starts after transformers is imported, and counts the patcher's import and the
application. The exit status is 1 if a target is missed.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile

import environments

# The import of transformers varies by more than the few percent that are to be measured.
IMPORTS_A_ROUND = 4
# A full garbage collection takes 3% of that import, and comes about once in this many new objects.
# Always started from none, the import ends just short of one, and 2,000 empty lists are enough
# to bring it on. So both processes of a pair start from the same random point in that cycle.
COLLECTOR_CYCLE = 700 * 11 * 11
COLD = "Cold start, against plain libcst"
TIMED = """
import gc, sys, time
{before}
gc.collect()
ballast = [[] for _ in range(int(sys.argv[1]))]
started = time.perf_counter()
{timed}
print(time.perf_counter() - started)
{check}
"""
LOADED = """
import difflib, inspect, textwrap
from transformers.trainer import Trainer
loop = Trainer._inner_training_loop
stock = loop.__code__
OLD = "delay_optimizer_creation = is_sagemaker_mp_enabled() or self.is_fsdp_xla_enabled"
def diff(old, new):
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True)))
text = textwrap.dedent(inspect.getsource(loop))
one = diff(text, text.replace(OLD, OLD + " or self.is_fsdp_enabled"))
fifty = []
for n in range(50):
    text, old = text.replace(OLD, f"mark{n} = {n}\\n    {OLD}"), text
    fifty.append(diff(old, text))
"""
CHANGED = "assert Trainer._inner_training_loop.__code__ is not stock"
ONE = "from rewriter import rewrite; rewrite(loop)"
LIBCST = """
import libcst as cst, libcst.matchers as m
class AddClause(cst.CSTTransformer):
    def leave_Assign(self, original, updated):
        if not m.matches(updated.targets[0].target, m.Name("delay_optimizer_creation")):
            return updated
        clause = cst.parse_expression("self.is_fsdp_enabled")
        return updated.with_changes(value=cst.BooleanOperation(updated.value, cst.Or(), clause))
scope = {}
tree = cst.parse_module(textwrap.dedent(inspect.getsource(loop))).visit(AddClause())
exec(tree.code, loop.__globals__, scope)
loop.__code__ = scope[loop.__name__].__code__
"""
FIFTY = """
from rewriter import insert_before, rewrite
for n in range(50):
    rewrite(loop, insert_before(OLD, f"mark{n} = {n}"))
"""
UNRELATED = """
from rewriter import Transform, replace, schedule
MODELS = {models}
TARGET = "transformers.models.{{0}}.modeling_{{0}}:*.forward"
schedule(*(Transform(m, target=TARGET.format(m), edits=[replace("a", "b")]) for m in MODELS))
"""
CALLS = """
import pathlib, sys, tempfile, timeit
from rewriter import replace, rewrite
folder = tempfile.TemporaryDirectory()
sys.path.append(folder.name)
body = "import sys\\ndef f(x):\\n    return sys._getframe(1) if x is None else {}\\n"
pathlib.Path(folder.name, "live.py").write_text(body.format("-x"))
pathlib.Path(folder.name, "edited.py").write_text("from math import fabs\\n" + body.format("{new}"))
import edited, live
rewrite(live.f, replace("-x", "{new}", imports="from math import fabs"))
assert live.f(None) is sys._getframe(), "an extra frame"
times = [[timeit.timeit("f(2.0)", number=200_000, globals=vars(m)) for m in (live, edited)]
         for _ in range(25)]
print(*(min(column) / 200_000 for column in zip(*times)))
"""
FRONTS = """
import pathlib, sys, tempfile, timeit
from rewriter import override, replace, rewrite, wrap
folder = tempfile.TemporaryDirectory()
sys.path.append(folder.name)
methods = "".join(f"    def {n}(self, x):\\n        return x + 1\\n" for n in "abcdef")
mine = "def new(self, x):\\n    return x + 1\\n"
pathlib.Path(folder.name, "live.py").write_text(f"class C:\\n{methods}{mine}")
import live
one, other = live.C(), live.C()
rewrite(live.C.b, override(live.new))
rewrite(live.C.c, override("live:new"))
rewrite(live.C.d, wrap(lambda original, self, x: original(self, x)))
rewrite(one.e, replace("x + 1", "1 + x"), only_instance=True)
rewrite(other.f, replace("x + 1", "1 + x"), only_instance=True)
calls = [f"one.{name}(2)" for name in "abcdef"]
times = [[timeit.timeit(call, number=100_000, globals=globals()) for call in calls]
         for _ in range(25)]
for name, column in zip("abcdef", zip(*times)):
    method, events = getattr(one, name), []
    sys.setprofile(lambda frame, event, _: events.append(event))
    method(2)
    sys.setprofile(None)
    print(min(column) / 100_000, events.count("call") - 1)
"""
# With the most Python calls that each may add. The wrapper is one of those of `wrap`.
FRONTED = {
    "override": 1,
    "override by name": 1,
    "wrap": 2,
    "only_instance": 2,
    "another instance": 2,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="the comparisons whose titles start so")
    options = parser.parse_args()
    rounds = options.rounds
    python = environments.ensure("benchmarks")

    def run(script: str, cache: str, ballast: int = 0) -> str:
        # The cache is found the way that it is by default, which has a cost of its own.
        variables = environments.variables("benchmarks") | {"XDG_CACHE_HOME": cache}
        variables.pop("REWRITER_CACHE_DIR", None)
        return subprocess.check_output(
            [python, "-c", script, str(ballast)], env=variables, text=True
        )

    def timed(code: str, before: str = LOADED, check: str = CHANGED) -> str:
        return TIMED.format(before=before, timed=code, check=check)

    (folder,) = (environments.HOME / "fsdp").glob("lib/*/site-packages/transformers/models")
    models = sorted(p.name for p in folder.iterdir() if (p / f"modeling_{p.name}.py").exists())
    unrelated = UNRELATED.format(models=[name for name in models if name != "auto"][:50])
    trainer = "import transformers.trainer"
    fifty = "import patchy\nfor each in fifty: patchy.patch(loop, each)"
    comparisons = {
        "Warm start, against patchy": (
            timed(ONE),
            timed("import patchy; patchy.patch(loop, one)"),
            1.0,
            1,
        ),
        COLD: (timed(ONE), timed(LIBCST), 0.3, 1),
        "50 transforms warm, against patchy": (timed(FIFTY), timed(fifty), 0.15, 1),
        "Import with 50 scheduled, against stock": (
            timed(f"{unrelated}\n{trainer}", "", ""),
            timed(trainer, "", ""),
            1.03,
            IMPORTS_A_ROUND,
        ),
    }
    missed = False
    with tempfile.TemporaryDirectory() as warm:
        for title, (ours, theirs, target, repeats) in comparisons.items():
            if not title.startswith(options.only):
                continue
            pairs = []
            for turn in range(rounds * repeats + 1):
                with tempfile.TemporaryDirectory() as cold:
                    order = (ours, theirs) if turn % 2 else (theirs, ours)
                    cache = cold if title == COLD else warm
                    ballast = random.Random(turn).randrange(COLLECTOR_CYCLE) if repeats > 1 else 0
                    took = {script: float(run(script, cache, ballast)) for script in order}
                pairs.append((1000 * took[ours], 1000 * took[theirs]))
            del pairs[0]  # It has warmed the cache, and Python's own.
            ratio = statistics.median(a / b for a, b in pairs)
            missed |= ratio > target
            a, b = map(statistics.median, zip(*pairs, strict=True))
            print(f"{title:42}{a:8.1f} ms {b:8.1f} ms  {ratio:.4f} (at most {target})", flush=True)
        for title, new in (("A call", "x + 1"), ("A call through imports=", "fabs(x)")):
            a, b = (1e9 * float(each) for each in run(CALLS.replace("{new}", new), warm).split())
            print(f"{title + ', against the file':42}{a:8.1f} ns {b:8.1f} ns  {a / b:.3f}")
        stock, *rows = (line.split() for line in run(FRONTS, warm).splitlines())
        for (title, most), (took, more) in zip(FRONTED.items(), rows, strict=True):
            a, b = 1e9 * float(took), 1e9 * float(stock[0])
            missed |= int(more) > most
            print(f"{'A call: ' + title:42}{a:8.1f} ns {b:8.1f} ns  {more} more Python calls")
    return missed


if __name__ == "__main__":
    sys.exit(main())
