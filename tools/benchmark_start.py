"""What rewriter costs a process, beside patchy and plain libcst, on `_inner_training_loop`.

    python3.11 tools/benchmark_start.py [--rounds N]

Each figure is the median over fresh processes, which take turns. The clock starts after
transformers is imported, and counts the patcher's import and the application.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict

import environments

TIMED = """
import gc, time
{before}
gc.collect()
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    python = environments.ensure("benchmarks")

    def run(script: str, cache: str) -> str:
        # The cache is found the way that it is by default, which has a cost of its own.
        variables = environments.variables("benchmarks") | {"XDG_CACHE_HOME": cache}
        variables.pop("REWRITER_CACHE_DIR", None)
        return subprocess.check_output([python, "-c", script], env=variables, text=True)

    def timed(code: str, before: str = LOADED, check: str = CHANGED) -> str:
        return TIMED.format(before=before, timed=code, check=check)

    (folder,) = (environments.HOME / "fsdp").glob("lib/*/site-packages/transformers/models")
    models = sorted(p.name for p in folder.iterdir() if (p / f"modeling_{p.name}.py").exists())
    unrelated = UNRELATED.format(models=[name for name in models if name != "auto"][:50])
    scripts = {
        "warm": timed(ONE),
        "cold": timed(ONE),
        "patchy": timed("import patchy; patchy.patch(loop, one)"),
        "libcst": timed(LIBCST),
        "fifty": timed(FIFTY),
        "patchy fifty": timed("import patchy\nfor each in fifty: patchy.patch(loop, each)"),
        "scheduled": timed(f"{unrelated}\nimport transformers.trainer", "", ""),
        "import": timed("import transformers.trainer", "", ""),
    }
    seconds: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as warm:
        for turn in range(rounds + 1):  # The first warms the cache and Python's own.
            for name, script in scripts.items():
                with tempfile.TemporaryDirectory() as cold:
                    seconds[name] += [float(run(script, cold if name == "cold" else warm))][:turn]
        calls = [run(CALLS.replace("{new}", new), warm).split() for new in ("x + 1", "fabs(x)")]
    median = {name: 1000 * statistics.median(values) for name, values in seconds.items()}
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores, {rounds} rounds")
    for title, ours, theirs, target in (
        ("Warm start, against patchy", "warm", "patchy", 0.5),
        ("Cold start, against plain libcst", "cold", "libcst", 0.6),
        ("50 transforms warm, against patchy", "fifty", "patchy fifty", 0.1),
        ("Import with 50 scheduled, against stock", "scheduled", "import", 1.02),
    ):
        figures = f"{median[ours]:8.1f} ms {median[theirs]:8.1f} ms"
        print(f"{title:42}{figures}  {median[ours] / median[theirs]:.3f} (at most {target})")
    for title, pair in zip(("A call", "A call through imports="), calls, strict=True):
        rewritten, edited = (1e9 * float(each) for each in pair)
        title += ", against the file"
        print(f"{title:42}{rewritten:8.1f} ns {edited:8.1f} ns  {rewritten / edited:.3f}")


if __name__ == "__main__":
    main()
