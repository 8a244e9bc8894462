"""`rewriter find` beside ast-grep, over all of transformers.

    python3.11 tools/benchmark_find.py [ROUNDS [PATTERN...]]

The two run by turns, each on every core and printing JSON. Neither keeps a cache. Times are
medians; CPU time is given too, since a busy machine disturbs it less. Then the hits are compared
by file, line and text. Exits with 1 if a target is missed or a difference has no explanation.
"""

import ast
import functools
import json
import resource
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import environments

# What rewriter is given, what ast-grep is given, and the most that the ratio of times may be.
CASES = [
    ("$X.masked_fill($M, $V)", "$X.masked_fill($M, $V)", 0.5),
    ("torch.cat($$$ARGS)", "torch.cat($$$ARGS)", 0.5),
    ("$X[$M] = $V", "$X[$M] = $V", 1.5),
    ("$A if $C else $B", "$A if $C else $B", 1.5),
    ("$A * $B", "$A * $B", 1.5),
    ("$F($$$ARGS)", "$F($$$ARGS)", 1.5),
    ("--masks", "$X[$M]", 1.5),
]
Hit = tuple[str, int, str]


def timed(command: list[str | Path]) -> tuple[float, float, bytes]:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = time.perf_counter(), cpu()
    done = subprocess.run(
        command, capture_output=True, check=True, env=environments.variables("newest")
    )
    return time.perf_counter() - start[0], cpu() - start[1], done.stdout


def explain(tool: str, hit: Hit) -> str | None:
    """Why only this tool reports a piece of code, judged by the nodes that start on its line."""
    path, line, _ = hit
    for node in _nodes(path).get(line, ()):
        match tool, node:
            case "rewriter", ast.Assign([ast.Subscript(slice=ast.Tuple())]):
                return "`$M` takes all of `x[a, b]`, which is one tuple to Python"
            case "rewriter", ast.Call(args=[ast.GeneratorExp()]):
                return "a generator as the only argument, which ast-grep takes for no argument list"
            case "ast-grep", ast.Assign([_, _, *_]):
                return "`a = b = c`, which is one statement to Python and two nested ones to it"
            case _, ast.Starred(ast.Call() | ast.Subscript(ast.Call())):
                return "`[*f(x)]`, which ast-grep reads as a call of `*f`"
            case "rewriter", ast.Assign([ast.Attribute(ast.Call(ast.Name("type")))]):
                return "`type(x).y = z`, which ast-grep reads as a type alias"
    return None


@functools.lru_cache(maxsize=1)
def _nodes(path: str) -> dict[int, list[ast.AST]]:
    nodes: dict[int, list[ast.AST]] = {}
    for node in ast.walk(ast.parse(Path(path).read_bytes())):
        nodes.setdefault(getattr(node, "lineno", 0), []).append(node)
    return nodes


def compare(ours: bytes, theirs: bytes) -> bool:
    """Print how the hits differ. Gives whether every difference is explained."""
    mine = Counter((hit["path"], hit["line"], hit["code"]) for hit in json.loads(ours))
    other = Counter(
        (hit["file"], hit["range"]["start"]["line"] + 1, hit["text"])
        for hit in map(json.loads, theirs.splitlines())
    )
    print(f"    hits: {mine.total():,}; ast-grep: {other.total():,}")
    reasons: dict[tuple[str, str | None], list[Hit]] = {}
    for tool, alone in (("rewriter", mine - other), ("ast-grep", other - mine)):
        for hit in alone.elements():
            reasons.setdefault((tool, explain(tool, hit)), []).append(hit)
    for (tool, why), hits in reasons.items():
        print(f"    {len(hits):,} only from {tool}: {why or 'UNEXPLAINED'}")
        for path, line, code in () if why else hits[:8]:
            print(f"        {path}:{line}: {code[:200]!r}")
    return all(why for _, why in reasons)


def main(rounds: int, only: list[str]) -> int:
    python = environments.ensure("newest")
    ast_grep = environments.ensure("benchmarks").with_name("ast-grep")
    (package,) = python.parents[1].glob("lib/*/site-packages/transformers")
    is_met = True
    for ours, theirs, target in (case for case in CASES if not only or case[0] in only):
        commands: list[list[str | Path]] = [
            [python, "-m", "rewriter", "find", ours, package, "--format", "json"],
            [ast_grep, "run", "-l", "python", "-p", theirs, "--json=stream", package],
        ]
        commands[1] += ["--no-ignore", "vcs", "--no-ignore", "parent"]  # git ignores environments.
        mine, other = zip(*([timed(each) for each in commands] for _ in range(rounds)), strict=True)
        (wall, cpu), (their_wall, their_cpu) = (
            (statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs))
            for runs in (mine, other)
        )
        print(
            f"{ours}: {wall:.2f} s against {their_wall:.2f} s, ratio {wall / their_wall:.2f} "
            f"(target: {target}); in CPU time {cpu:.2f} s against {their_cpu:.2f} s, "
            f"ratio {cpu / their_cpu:.2f}",
            flush=True,
        )
        is_met &= wall / their_wall <= target
        if ours == theirs:
            is_met &= compare(mine[0][2], other[0][2])
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 3, sys.argv[2:]))
