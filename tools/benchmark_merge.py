"""The merge of copied functions, on copies whose right merge is known, beside `git merge-file`.

transformers has many near-copies of one model's methods, and its maintainers carry each change over
to them. So the model's old and new method and a sibling's old one are a merge's input, and the
sibling's new one is the answer. Only the merge of the three texts is measured: no name is resolved.

    tools/benchmark_merge.py [FAMILY] [--sample]

With --sample, it also prints a seeded sample of the clean merges that differ from the answer.
The exit status is 1 if the target is missed.
"""

import argparse
import difflib
import functools
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import environments

environments.enter("base")
sys.path.append(str(environments.ROOT / "tests/support"))

import release_pairs  # noqa: E402
from rewriter.locate import Source, functions_in, likeness  # noqa: E402
from rewriter.releases.index import Index  # noqa: E402
from rewriter.upgrade.merge.function_merge import FunctionMerge  # noqa: E402
from rewriter.upgrade.merge.trio import Trio  # noqa: E402

LEAST_GAIN = 2  # Exact answers, for each of git's.
LEAST_LIKENESS = 0.7  # Of a sibling's old method to the model's, for it to count as a copy.
SAMPLE_SIZE = 40
SEED = 2


@dataclass(frozen=True)
class Family:
    model: str  # As its classes' names start.
    module: str


FAMILIES = {
    "llama": Family("Llama", "transformers.models.llama.modeling_llama"),
    "bert": Family("Bert", "transformers.models.bert.modeling_bert"),
}
RELEASE_PAIRS = [("4.52.4", "4.55.2"), ("4.55.2", "5.27.1"), ("5.9.0", "5.27.1")]


@dataclass(frozen=True)
class Case:
    name: str
    texts: Trio[str]  # As they are written.
    answer: str


unparsed = functools.cache(release_pairs.plain_text)


def methods(source: Source | None) -> dict[str, str]:
    if source is None:
        return {}
    found = functions_in(source, lambda name: name.endswith((".forward", ".__init__")))
    return {function.qualname: function.text for function in found if function.is_targetable}


def cases_of(family: Family, old, new) -> Iterator[Case]:
    """A sibling is a method of another model, in a class whose name ends like the model's."""
    bases, upstreams = methods(old.source(family.module)), methods(new.source(family.module))
    changed = {
        name: likeness.runs(unparsed(text))
        for name, text in bases.items()
        if name in upstreams and unparsed(text) != unparsed(upstreams[name])
    }
    for source in old.walk("transformers"):
        is_model = (
            source.module.startswith("transformers.models.") and ".modeling_" in source.module
        )
        if not is_model or source.module == family.module:
            continue
        answers = methods(new.source(source.module))
        for name, copy in methods(source).items():
            for original, runs in changed.items():
                if name not in answers or not name.endswith(original.removeprefix(family.model)):
                    continue
                is_edited = unparsed(copy) != unparsed(bases[original])
                is_copy = likeness.likeness(likeness.runs(unparsed(copy)), runs) >= LEAST_LIKENESS
                if is_edited and is_copy:
                    texts = Trio(bases[original], copy, upstreams[original])
                    yield Case(f"{source.module}:{name}", texts, answers[name])


# Each gives the merged text, or None for a conflict.


def by_rewriter(texts: Trio[str]) -> str | None:
    merge = FunctionMerge(texts)
    return None if merge.clashes else merge.text


def by_git(texts: Trio[str]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in zip(("base", "copy", "upstream"), texts, strict=True):
            Path(folder, name).write_text(text, "utf-8")
        command = ["git", "merge-file", "-p", "copy", "base", "upstream"]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    return None if done.returncode else done.stdout


def by_git_unparsed(texts: Trio[str]) -> str | None:
    return by_git(texts.map(unparsed))


MERGERS = {"rewriter": by_rewriter, "git": by_git, "git, unparsed": by_git_unparsed}


def outcome(case: Case, merged: str | None) -> str:
    if merged is None:
        return "conflict"
    try:
        return "exact" if unparsed(merged) == unparsed(case.answer) else "other"
    except SyntaxError:
        return "other"


def show(case: Case) -> None:
    base, copy, upstream = case.texts
    merged = by_rewriter(case.texts)
    print(f"\n### {case.name}")
    comparisons = [
        ("the copy's change", base, copy),
        ("upstream's change", base, upstream),
        ("from the copy to the merge", copy, merged),
        ("from the merge to the answer", merged, case.answer),
    ]
    for title, old, new in comparisons:
        diff = difflib.unified_diff(unparsed(old).splitlines(), unparsed(new).splitlines(), n=0)
        print(f"# {title}", *(line for line in list(diff)[2:] if line[0] != "@"), sep="\n")


def measure(family: Family, prints_sample: bool) -> bool:
    exact: Counter[str] = Counter()
    differing = []
    for older, newer in RELEASE_PAIRS:
        with Index() as index:
            old, new = (release_pairs.shelf(index, "transformers", each) for each in (older, newer))
            new.walk("transformers")  # One download, and not a request for each file.
            cases = list(cases_of(family, old, new))
        for name, merge in MERGERS.items():
            outcomes = [outcome(case, merge(case.texts)) for case in cases]
            counts = Counter(outcomes)
            exact[name] += counts["exact"]
            print(
                f"{family.model}, {older} to {newer}, {name}: {counts['exact']} exact, "
                f"{counts['conflict']} conflicts, {counts['other']} something else",
                flush=True,
            )
            if name == "rewriter":
                judged = zip(cases, outcomes, strict=True)
                differing += [case for case, each in judged if each == "other"]
    if prints_sample:
        for case in random.Random(SEED).sample(differing, min(SAMPLE_SIZE, len(differing))):
            show(case)
    by_lines = max(exact["git"], exact["git, unparsed"])
    print(f"{family.model}: {exact['rewriter']} exact (at least {LEAST_GAIN} times {by_lines})")
    return exact["rewriter"] >= LEAST_GAIN * by_lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", nargs="?", choices=FAMILIES)
    parser.add_argument("--sample", action="store_true")
    options = parser.parse_args()
    names = [options.family] if options.family else FAMILIES
    met = [measure(FAMILIES[name], options.sample) for name in names]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
