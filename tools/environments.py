"""Makes the pinned environments of environments.toml, and reuses those that are up to date.

`python tools/environments.py NAME...` makes them and prints their interpreters.

An environment is up to date if its stamp has the digest of its pins. File times play no part.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NotRequired, TypedDict


class Pins(TypedDict):
    """One table of environments.toml, which explains the keys."""

    install: list[str]
    on: NotRequired[str]
    python: NotRequired[str]
    torch: NotRequired[str]
    conda: NotRequired[str]


ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".envs"
PINS: dict[str, Pins] = tomllib.loads((ROOT / "tools/environments.toml").read_text("utf-8"))
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def ensure(name: str) -> Path:
    """The interpreter of an environment, which is made first if its pins have changed."""
    pins, folder = PINS[name], HOME / name
    if "on" in pins:
        ensure(pins["on"])
    with _locked(name):
        if not _has_stamp(folder / "made-from", _recipe(name)):
            _make(name)
        elif "on" not in pins and not _has_stamp(folder / "project", _project()):
            _run(*_pip(folder), "-e", ".")
            (folder / "project").write_text(_project())
    return folder / "bin/python"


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


@contextmanager
def _locked(name: str) -> Iterator[None]:
    """Wait for any other thread or process that is making this environment."""
    HOME.mkdir(exist_ok=True)
    with (HOME / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _has_stamp(stamp: Path, content: str) -> bool:
    return stamp.exists() and stamp.read_text() == content


def _recipe(name: str) -> str:
    """A digest of an environment's pins, and of the pins of those that it stands on."""
    pins = PINS[name]
    # A virtual environment holds absolute paths, so it must be made again if the checkout moves.
    below = _recipe(pins["on"]) if "on" in pins else ROOT
    return hashlib.sha256(repr((pins, below)).encode()).hexdigest()


def _project() -> str:
    """What an editable installation of rewriter copies: dependencies, entry points, .pth file."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    start_up = (ROOT / "rewriter/runtime/launch/rewriter.pth").read_text("utf-8")
    return repr((settings["project"], settings["tool"]["hatch"], start_up))


def _make(name: str) -> None:
    print(f"Setting up the environment {name}", file=sys.stderr, flush=True)
    pins, folder = PINS[name], HOME / name
    shutil.rmtree(folder, ignore_errors=True)
    if "on" in pins:
        _stack(folder, HOME / pins["on"] / "bin/python")
    else:
        _run(_interpreter(pins["python"]), "-m", "venv", folder)
    if "torch" in pins:
        _install_torch(folder, pins)
        _install_start_up_hook(folder)
    # Tests import a small part of the large libraries, which is then compiled as it is needed.
    has_large_libraries = "on" in pins or "torch" in pins
    compiling = "--no-compile" if has_large_libraries else "--compile"
    _run(*_pip(folder), compiling, *pins["install"])
    (folder / "project").write_text(_project())
    (folder / "made-from").write_text(_recipe(name))


def _stack(folder: Path, below: Path) -> None:
    """Make an environment that sees another's packages behind its own, and has its commands.

    `below` is the other environment's interpreter.
    """
    _run(below, "-m", "venv", "--without-pip", folder)
    own = _site_packages(folder)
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


def _site_packages(folder: Path) -> Path:
    # conda-forge's Python has a link lib/python3.1 beside lib/python3.11.
    return max(folder.glob("lib/python*/site-packages"))


def _interpreter(version: str) -> str:
    """A Python of that version: this one, one on the PATH or in pyenv, conda-forge's, or uv's."""
    has_micromamba = shutil.which("micromamba") is not None
    if sys.version.startswith(f"{version}."):
        if has_micromamba and not _is_optimized():
            return _python_from_conda_forge(version)
        return sys.executable
    if installed := _installed_python(version):
        return installed
    if has_micromamba:
        return _python_from_conda_forge(version)
    return _python_from_uv(version)


def _is_optimized() -> bool:
    """Whether this Python was built with profile-guided optimization.

    pyenv's builds are not, and the tests take half as long again on them.
    """
    return "--enable-optimizations" in (sysconfig.get_config_var("CONFIG_ARGS") or "")


def _installed_python(version: str) -> str | None:
    command = shutil.which(f"python{version}")
    if command is None:
        return None
    found = subprocess.run(
        [command, "-c", "import sys; print(sys.executable)"],
        env=os.environ | {"PYENV_VERSION": version},
        capture_output=True,
        text=True,
    )
    return found.stdout.strip() if found.returncode == 0 else None


def _python_from_conda_forge(version: str) -> str:
    folder = HOME / "pythons" / version
    with _locked(f"python-{version}"):
        stamp = folder / "made-from"
        if not _has_stamp(stamp, str(folder)):
            _create_from_conda_forge(folder, f"python={version}")
            stamp.write_text(str(folder))
    return str(folder / "bin/python")


def _python_from_uv(version: str) -> str:
    base, pythons = ensure("base"), HOME / "pythons"
    _run(*_pip(HOME / "base"), "uv")
    _run(base, "-m", "uv", "python", "install", "--no-bin", "--install-dir", pythons, version)
    return str(max(pythons.glob(f"cpython-{version}.*/bin/python3")))


def _create_from_conda_forge(folder: Path, *packages: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with _locked("micromamba"):  # All its runs write to one cache of packages.
        _run("micromamba", "create", "--yes", "-p", folder, "-c", "conda-forge", *packages)


def _install_torch(folder: Path, pins: Pins) -> None:
    """Install a CPU build: from pip's own sources, else conda-forge's, else PyTorch's."""
    pip = [*_pip(folder), "--no-compile"]
    if sys.platform != "linux":
        _run(*pip, f"torch=={pins['torch']}")  # Only Linux's default build carries CUDA.
        return
    command = [*pip, f"torch=={pins['torch']}+cpu"]
    if subprocess.run(command, capture_output=True).returncode == 0:
        return
    if "conda" in pins and shutil.which("micromamba"):
        _create_from_conda_forge(folder, f"python={pins['python']}", "pip", pins["conda"])
    else:
        _run(*command, "--extra-index-url", TORCH_CPU_INDEX)


def _install_start_up_hook(folder: Path) -> None:
    """Have each process of this environment, and of those on it, import rare_collections.py."""
    packages = _site_packages(folder)
    shutil.copy(ROOT / "tools/rare_collections.py", packages)
    (packages / "rare_collections.pth").write_text("import rare_collections\n")


def _pip(folder: Path) -> list[str | Path]:
    return [folder / "bin/python", "-m", "pip", "install", "--disable-pip-version-check"]


def _run(*command: str | Path) -> None:
    done = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},  # Or each run would compile pip again.
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nSet-up failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PINS.keys():
        sys.exit(f"No environment named {', '.join(unknown)}. There are: {', '.join(PINS)}")
    for wanted in sys.argv[1:] or PINS:
        print(ensure(wanted))
