"""Scratch environments, and runs of the probe in them.

An environment is a list of folders, one for each unpacked wheel. Cases share those folders, and
with them the compiled bytecode.
"""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import environments
from accuracy.cases import Case, name_of
from accuracy.probe.observations import Report

HOME = Path(os.environ.get("AUDIT_ACCURACY_SCRATCH", environments.HOME / "accuracy"))
TOOLS = ["uv==0.14.0", "ty==1.5.0"]
SECONDS = 1800

# A CPU torch comes from the project's own environment, with the packages that it needs.
WITH_TORCH = ["torch", "typing-extensions", "sympy", "mpmath", "networkx", "jinja2", "markupsafe"]
NEVER_INSTALLED = ["torch", "torchvision", "torchaudio", "triton", "xformers", "bitsandbytes"]
# Before this day, these had no wheel for Python 3.11.
FIRST_WHEELS = "2023-03-01"
COMPILED = ["markupsafe", "pyyaml", "greenlet", "wrapt", "numpy", "scipy", "pandas", "psutil"]
COMPILED += ["sqlalchemy", "aiohttp", "multidict", "yarl", "frozenlist", "lazy-object-proxy"]


@dataclass(frozen=True)
class Environment:
    pins: list[str]
    project: Path
    libraries: list[Path]
    path: list[Path]


def tool(name: str) -> Path:
    """The program `uv` or `ty`."""
    program = HOME / "tools/bin" / name
    if not program.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
        subprocess.run([*pip, "--target", HOME / "tools", *TOOLS], check=True)
    return program


def baseline_pins(case: Case) -> list[str]:
    wanted = [case.project, *case.needs, "setuptools<80"]
    return _resolve(case, wanted, case.baselines, case.dates[0], preferred=[])


def newer_pins(case: Case, baseline: list[str]) -> list[str]:
    """The same pins, but for what the newer releases require. The project has no say."""
    others = [name_of(pin) for pin in baseline if name_of(pin) != name_of(case.project)]
    kept = [pin for pin in baseline if name_of(pin) not in case.upgraded]
    return [case.project, *_resolve(case, others, case.releases, case.dates[1], kept)]


def _resolve(
    case: Case, wanted: list[str], libraries: list[str], date: str, preferred: list[str]
) -> list[str]:
    left_out = NEVER_INSTALLED + case.without + (WITH_TORCH if case.torch else [])
    files = {
        "wanted": wanted + libraries,
        "overrides": libraries,
        "excludes": left_out,
        "pins": preferred,  # uv keeps what its output file has, where it can.
    }
    dates = dict.fromkeys(COMPILED, max(date, FIRST_WHEELS))
    dates |= {name_of(pin): "2100-01-01" for pin in files["wanted"] if "==" in pin}
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in files.items():
            Path(folder, f"{name}.txt").write_text("\n".join(lines))
        arguments = ["compile", "wanted.txt", "--output-file=pins.txt", "--no-header"]
        arguments += ["--overrides=overrides.txt", "--excludes=excludes.txt", "--no-annotate"]
        arguments += [f"--exclude-newer={date}"]
        arguments += [f"--exclude-newer-package={name}={day}" for name, day in dates.items()]
        _uv(arguments, Path(folder))
        return Path(folder, "pins.txt").read_text().split()


def build(case: Case, pins: list[str]) -> Environment:
    folders = {name_of(pin): unpack(pin) for pin in pins}
    path = list(folders.values())
    if case.torch:
        path.append(_torch())
    libraries = [folders[name] for name in case.libraries]
    return Environment(pins, folders[name_of(case.project)], libraries, path)


def unpack(pin: str) -> Path:
    folder = HOME / "packages" / pin.replace("==", "-")
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        _uv(["install", "--no-deps", f"--target={partial}", pin], HOME)
        partial.rename(folder)
    return folder


def make_venv(folder: Path) -> Path:
    """Make an empty virtual environment, and return the folder for its packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return max(folder.glob("lib/*/site-packages"))


def probe(case: Case, environment: Environment) -> Report:
    """What the probe sees in an environment. That can take minutes, so it is kept."""
    order = {
        "project": str(environment.project),
        "libraries": [str(folder) for folder in environment.libraries],
        "path": [str(folder) for folder in environment.path],
        "setup": case.setup,
        "skip": case.skip,
        "patchers": case.patchers,
        "calls": case.calls,
    }
    code = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("probe/*.py"))]
    key = hashlib.sha256(repr((order, code)).encode()).hexdigest()
    file = HOME / "reports" / f"{key}.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        _run_probe(order | {"report": str(file)}, file.with_suffix(".log"))
    return Report.from_json(file.read_text())


def _run_probe(order: dict[str, object], log: Path) -> None:
    """Run the project with no network, a home of its own and a time limit."""
    with tempfile.TemporaryDirectory() as home, log.open("w") as output:
        # The probe sees its own package, and not the other tools, whose names might hide a module.
        Path(home, "own").mkdir()
        Path(home, "own/accuracy").symlink_to(Path(__file__).parent)
        variables = {
            "PYTHONPATH": f"{home}/own",
            "PYTHONHASHSEED": "0",
            "HOME": home,
            "TMPDIR": home,
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
            "PJRT_DEVICE": "CPU",
            "TPU_SKIP_MDS_QUERY": "1",
        }
        command = [*_no_network(), sys.executable, "-S", "-m", "accuracy.probe", json.dumps(order)]
        run = subprocess.run(
            command,
            cwd=home,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=SECONDS,
        )
    if run.returncode:
        raise RuntimeError(f"The probe failed:\n{log.read_text(errors='replace')[-1500:]}")


@functools.cache
def _no_network() -> list[str]:
    """The words that put a command in a network namespace of its own, where that is allowed."""
    unshare = shutil.which("unshare")
    if unshare and subprocess.run([unshare, "-rn", "true"], capture_output=True).returncode == 0:
        return [unshare, "-rn"]
    return []


def _uv(arguments: list[str], folder: Path) -> None:
    command = [tool("uv"), "pip", *arguments, "--only-binary=:all:", f"--python={sys.executable}"]
    command += ["--quiet", "--no-config", f"--cache-dir={HOME / 'cache'}"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(f"uv failed:\n{run.stderr[:700]}")


def _torch() -> Path:
    """A folder with links to torch and what it needs, and to nothing else of its environment."""
    folder = HOME / "packages/torch"
    if not folder.exists():
        listing = (
            "import sys, importlib.metadata as m\n"
            "for d in map(m.distribution, sys.argv[1:]):\n"
            "    for top in {file.parts[0] for file in d.files} - {'..', '__pycache__'}:\n"
            "        print(d.locate_file(top))"
        )
        command = [environments.ensure("torch"), "-c", listing, *WITH_TORCH, "filelock", "fsspec"]
        tops = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        folder.mkdir(parents=True)
        for top in map(Path, tops.splitlines()):
            (folder / top.name).symlink_to(top)
    return folder
