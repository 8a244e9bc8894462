"""`rewriter derive PATH` on axolotl and Liger, and exact transforms run beside their patches.

Each of axolotl's exact sites whose function can be called here without arguments is installed both
ways, in forks of this process. A seeded sample is then probed. No socket can connect meanwhile.
The exit status is 1 if a target is missed.
"""

import ast
import functools
import importlib.util
import json
import multiprocessing
import os
import random
import socket
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import environments

environments.enter("axolotl")
sys.path.append(str(environments.ROOT / "tests/support"))

import derived_module  # noqa: E402
import rewriter  # noqa: E402
from rewriter.model import Target  # noqa: E402

AXOLOTL = "axolotl==0.17.0"
PINS = ["transformers==5.9.0", "trl==1.5.1", "peft==0.19.1", "accelerate==1.13.0"]
LIGER = ["liger-kernel==0.8.7", "--release=transformers==5.27.1"]
SAMPLE = 20
LEAST_CONVERTED = 0.8
LEAST_EDITS = 0.7


@dataclass(frozen=True)
class Site:
    path: str
    line: int
    target: str
    kind: str  # The audit's.
    form: str | None
    exact: bool
    code: str | None

    @property
    def transform(self) -> str:
        """The name that `check` reports."""
        calls = (
            node for node in ast.walk(ast.parse(self.code or "")) if isinstance(node, ast.Call)
        )
        return next(call.args[0].value for call in calls if ast.unparse(call.func) == "Transform")


def command(*arguments: object, path: Path | None = None) -> str:
    variables = os.environ | ({"PYTHONPATH": str(path)} if path else {})
    line = [sys.executable, "-m", "rewriter", *map(str, arguments)]
    done = subprocess.run(line, env=variables, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return done.stdout


def sites_of(*arguments: object, path: Path | None = None) -> list[Site]:
    """The project's patches of the four libraries, as the audit lists them."""
    audited = json.loads(command("audit", *arguments, "--patches-only", "--format=json", path=path))
    derived = json.loads(command("derive", *arguments, "--format=json", path=path))
    by_site = {(row["path"], row["line"], row["target"]): row for row in derived}
    packages = [pin.partition("==")[0] for pin in PINS]
    sites = []
    for row in audited:
        site = row["path"], row["line"], row["target"]
        if row["target"].replace(":", ".").partition(".")[0] in packages:
            result = by_site[site]
            sites.append(Site(*site, row["kind"], result["form"], result["exact"], result["code"]))
    return sites


def passing(module: Path, releases: list[str], path: Path | None = None) -> set[str]:
    """The names of the transforms that apply, when all are checked together."""
    flags = [f"--releases={release}" for release in releases]
    rows = json.loads(command("check", module, *flags, "--format=json", path=path))
    return {row["transform"] for row in rows if row["outcome"] == "applies"}


def passes_ruff(module: Path) -> bool:
    ruff = environments.ensure("base").with_name("ruff")
    lines = (
        [ruff, *each, "--isolated", "-q", module] for each in (["check"], ["format", "--check"])
    )
    return all(subprocess.run(line).returncode == 0 for line in lines)


def report(title: str, good: list[Site], all_sites: list[Site], least: float) -> bool:
    exact = sum(site.exact for site in good)
    share = len(good) / len(all_sites)
    print(
        f"{title}: {len(good)} of {len(all_sites)} ({share:.0%}), "
        f"{exact} exact and {len(good) - exact} inexact"
    )
    return share >= least


def report_copies(name: str, sites: list[Site], checked: list[Site]) -> bool:
    copies = [site for site in sites if site.kind == "copy"]
    edits = [site for site in copies if site.form == "edits" and site in checked]
    return report(f"{name}'s copies that become edits", edits, copies, LEAST_EDITS)


# Running a site both ways


def in_a_fork(work: Callable[[], object]) -> tuple[bool, object]:
    """Whether the work succeeded, and its result or its error."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def run() -> None:
        try:
            writer.send((True, work()))
        except BaseException as error:
            writer.send((False, f"{type(error).__name__}: {error}"))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    writer.close()
    answer = reader.recv()
    process.join()
    return answer


def patching_function(site: Site, folder: Path) -> str | None:
    """The name of the module's function around a site, if it needs no arguments."""
    for node in ast.parse((folder / "axolotl" / site.path).read_text("utf-8")).body:
        if isinstance(node, ast.FunctionDef) and node.lineno <= site.line <= node.end_lineno:
            return node.name if len(node.args.args) == len(node.args.defaults) else None
    return None


def bound_value(target: Target) -> object:
    """What a target names now, without running a property. None if it is not there."""
    found = importlib.import_module(target.module)
    *containers, name = target.qualname.split(".")
    found = functools.reduce(getattr, containers, found)
    if target.key:
        return getattr(found, name).get(ast.literal_eval(target.key.code))
    return vars(found).get(name)


def install(site: Site, folder: Path, *, as_transform: bool) -> bool:
    """Call the project's function, as it is or with `rewrite` at the site. True if that ran."""
    path = folder / "axolotl" / site.path
    name = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
    source = path.read_text("utf-8")
    if as_transform:
        assert site.code is not None
        transforms = sys.modules["derived"] = type(sys)("derived")
        exec(site.code, vars(transforms))
        uses = derived_module.uses_by_place(site.code)[site.path, site.line]
        source = derived_module.migrated(source, {site.line: uses}, "derived")
    importlib.import_module(name.rpartition(".")[0])
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(source, path, "exec"), vars(module))

    lines_run = set()

    def trace(frame, event, argument):
        lines_run.add(frame.f_lineno)
        return trace if frame.f_code.co_filename == str(path) else None

    function = getattr(module, patching_function(site, folder))
    sys.settrace(lambda frame, *rest: trace if frame.f_code is function.__code__ else None)
    try:
        function()
    finally:
        sys.settrace(None)
    return bool(rewriter.status()) if as_transform else site.line in lines_run


def behaviour(site: Site, folder: Path, way: str) -> object:
    """What the site's probe gives: for the `stock` library, the `patch` or the `transform`."""
    import axolotl_probes

    if way != "stock":
        install(site, folder, as_transform=way == "transform")
    target = Target.parse(site.target)
    return axolotl_probes.observe(target, bound_value(target))


def refuse_connection(*arguments: object) -> None:
    raise OSError("this benchmark allows no connection")


def compare_behaviour(sites: list[Site], folder: Path) -> bool:
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1", AXOLOTL_DO_NOT_TRACK="1")
    socket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = refuse_connection
    warnings.simplefilter("ignore")
    sys.path.append(str(folder))
    for slow in ("transformers.trainer", "peft", "trl.trainer.utils"):  # Once, for all forks.
        importlib.import_module(slow)

    def installs(site: Site, *, as_transform: bool) -> tuple[bool, object]:
        return in_a_fork(lambda: install(site, folder, as_transform=as_transform))

    callable_sites = [site for site in sites if site.exact and patching_function(site, folder)]
    running = []
    obstacles: Counter[object] = Counter()
    for site in callable_sites:
        has_ended, result = installs(site, as_transform=False)
        if has_ended and result:
            running.append(site)
        else:
            obstacles[result or "the statement is not reached"] += 1
    print(f"exact patches in functions without arguments: {len(callable_sites)}")
    for obstacle, count in obstacles.most_common():
        print(f"  {count} do not run: {obstacle}")
    installed = []
    for site in running:
        answer = installs(site, as_transform=True)
        if answer == (True, True):
            installed.append(site)
        else:
            print(f"  not installed: {site.path}:{site.line}: {answer}")
    print(
        f"exact patches that run here: {len(running)}; their transforms install: {len(installed)}"
    )

    tally: Counter[str] = Counter()
    for site in random.Random(0).sample(running, SAMPLE):
        ways = ("stock", "patch", "transform")
        stock, patch, transform = (
            in_a_fork(lambda w=w, s=site: behaviour(s, folder, w)) for w in ways
        )
        has_run, _ = patch
        if not has_run or patch != transform:
            verdict = "DIFFERENT" if has_run else "NOT PROBED"
        else:
            verdict = "same" if patch != stock else "same, as is stock"
        tally[verdict] += 1
        print(f"  {site.path}:{site.line} {site.form} {site.target.partition(':')[2]}: {verdict}")
        if verdict.isupper():
            print(f"    patch: {patch}\n    transform: {transform}")
    print(f"of a sample of {SAMPLE}: {dict(tally)}")
    return installed == running and not any(verdict.isupper() for verdict in tally)


def main() -> int:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
        subprocess.run([*pip, "--target", folder, AXOLOTL], check=True)
        module = folder / "derived_axolotl.py"
        module.write_text(command("derive", folder / "axolotl", path=folder), "utf-8")
        sites = sites_of(folder / "axolotl", path=folder)
        applying = passing(module, PINS, folder)
        checked = [site for site in sites if site.form and site.transform in applying]
        met = [report("axolotl's patches that pass check", checked, sites, LEAST_CONVERTED)]
        print(f"  by form: {dict(Counter(site.form for site in checked))}")
        print(f"  as functions that take values: {sum('FOR_CHECK' in s.code for s in checked)}")
        print(f"  derived, but not passed: {sum(bool(s.form) for s in sites) - len(checked)}")
        met += [report_copies("axolotl", sites, checked), passes_ruff(module)]

        module = folder / "derived_liger.py"
        module.write_text(command("derive", *LIGER), "utf-8")
        of_liger = sites_of(*LIGER)
        applying = passing(module, [LIGER[1].removeprefix("--release=")])
        liger_checked = [site for site in of_liger if site.form and site.transform in applying]
        met += [report_copies("Liger", of_liger, liger_checked), passes_ruff(module)]

        met.append(compare_behaviour(checked, folder))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
