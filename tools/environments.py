"""Makes the pinned environments of environments.toml, and reuses those that are up to date.

`python tools/environments.py NAME...` makes them and prints their interpreters.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".envs"
PINS: dict[str, dict[str, Any]] = tomllib.loads(
    (ROOT / "tools/environments.toml").read_text("utf-8")
)
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def ensure(name: str) -> Path:
    """The interpreter of an environment, which is made first if its pins have changed."""
    pins, folder = PINS[name], HOME / name
    python, stamp = folder / "bin/python", folder / "made-from"
    below = ensure(pins["on"]) if "on" in pins else None
    if stamp.exists() and stamp.read_text() == _recipe(name):
        if not below:
            _refresh_project(folder)
        return python
    print(f"Setting up the environment {name}", file=sys.stderr, flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    if below:
        _stack(folder, below)
    else:
        _run(_interpreter(pins["python"]), "-m", "venv", folder)
    if "torch" in pins:
        _install_torch(folder, pins)
    # Tests import a small part of the large libraries, which is then compiled as it is needed.
    _run(*_pip(python), *pins["install"], *([] if below or "torch" in pins else ["--compile"]))
    (folder / "project").write_text(_project())
    stamp.write_text(_recipe(name))
    return python


def variables(name: str) -> dict[str, str]:
    """The process environment in which to run an environment's commands."""
    return os.environ | {
        "PATH": f"{HOME / name / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "PYTHONDONTWRITEBYTECODE": "",  # The large libraries are installed without bytecode.
        "HF_HUB_DISABLE_TELEMETRY": "1",  # trl reports each trainer that is made.
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
        # Without these two, torch_xla asks a metadata server which TPU it runs on.
        "PJRT_DEVICE": "CPU",
        "TPU_SKIP_MDS_QUERY": "1",
    }


def enter(name: str) -> None:
    """Run this script again in an environment, unless that is where it runs."""
    if Path(sys.prefix) != HOME / name:
        python = ensure(name)
        os.execve(python, [python, *sys.argv], variables(name))


def _recipe(name: str) -> str:
    pins = {key: value for key, value in PINS[name].items() if key != "tests"}
    below = _recipe(pins["on"]) if "on" in pins else ROOT
    return hashlib.sha256(repr((pins, below)).encode()).hexdigest()


def _project() -> str:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    start_up = (ROOT / "rewriter/runtime/launch/rewriter.pth").read_text("utf-8")
    return repr((settings["project"], settings["tool"]["hatch"], start_up))


def _refresh_project(folder: Path) -> None:
    """Install rewriter again when its dependencies, entry points or .pth file have changed."""
    stamp = folder / "project"
    if not stamp.exists() or stamp.read_text() != _project():
        _run(*_pip(folder / "bin/python"), "-e", ".")
        stamp.write_text(_project())


def _stack(folder: Path, below: Path) -> None:
    """Make an environment that sees another's packages behind its own, and has its commands."""
    _run(below, "-m", "venv", "--without-pip", folder)
    (own,) = folder.glob("lib/python*/site-packages")
    theirs = below.parent.parent / own.relative_to(folder)
    (own / "below.pth").write_text(f"import site; site.addsitedir({str(theirs)!r})\n")
    for command in below.parent.iterdir():
        copy = folder / "bin" / command.name
        if copy.exists():
            continue
        content = command.read_bytes()
        if content.startswith(b"#!"):
            copy.write_bytes(content.replace(bytes(below.parent), bytes(copy.parent)))
            copy.chmod(0o755)


def _interpreter(version: str) -> str:
    """A Python of that version: this one, one on the PATH or in pyenv, conda-forge's, or uv's."""
    if sys.version.startswith(f"{version}."):
        return sys.executable
    if command := shutil.which(f"python{version}"):
        found = subprocess.run(
            [command, "-c", "import sys; print(sys.executable)"],
            env=os.environ | {"PYENV_VERSION": version},
            capture_output=True,
            text=True,
        )
        if found.returncode == 0:
            return found.stdout.strip()
    pythons = HOME / "pythons"
    if shutil.which("micromamba"):
        shutil.rmtree(folder := pythons / version, ignore_errors=True)
        _run(
            "micromamba", "create", "--yes", "-p", folder, "-c", "conda-forge", f"python={version}"
        )
        return str(folder / "bin/python")
    base = ensure("base")
    _run(*_pip(base), "uv")
    _run(base, "-m", "uv", "python", "install", "--no-bin", "--install-dir", pythons, version)
    return str(max(pythons.glob(f"cpython-{version}.*/bin/python3")))


def _install_torch(folder: Path, pins: dict[str, Any]) -> None:
    """Install a CPU build: from pip's own sources, else conda-forge's, else PyTorch's."""
    pip = _pip(folder / "bin/python")
    if sys.platform != "linux":
        _run(*pip, f"torch=={pins['torch']}")  # Only Linux's default build carries CUDA.
        return
    command = [*pip, f"torch=={pins['torch']}+cpu"]
    if subprocess.run(command, capture_output=True).returncode == 0:
        return
    if "conda" in pins and shutil.which("micromamba"):
        shutil.rmtree(folder)
        packages = (f"python={pins['python']}", "pip", pins["conda"])
        _run("micromamba", "create", "--yes", "-p", folder, "-c", "conda-forge", *packages)
    else:
        _run(*command, "--extra-index-url", TORCH_CPU_INDEX)


def _pip(python: Path) -> list[str | Path]:
    return [python, "-m", "pip", "install", "--no-compile", "--disable-pip-version-check"]


def _run(*command: str | Path) -> None:
    done = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nSet-up failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PINS.keys():
        sys.exit(f"No environment named {', '.join(unknown)}. There are: {', '.join(PINS)}")
    for wanted in sys.argv[1:] or PINS:
        print(ensure(wanted))
