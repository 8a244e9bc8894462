"""Small libraries written to disk, for tests of the toolkit."""

import importlib
import os
import subprocess
import sys
import textwrap

NAMES = "a = b = c = d = f = g = h = m = s = x = y = None\n"


def function(toy, body):
    return toy.load(f"{NAMES}def subject():\n{textwrap.indent(body, '    ')}\n".encode()).subject


class ToyLibrary:
    def __init__(self, root):
        self.root = root
        self.packages = set()
        root.mkdir()

    def write(self, module, source):
        """Write a module. Text is dedented; bytes are written as they are."""
        *packages, name = module.split(".")
        folder = self.root
        for package in packages:
            folder /= package
            folder.mkdir(exist_ok=True)
            (folder / "__init__.py").touch()
        if isinstance(source, str):
            source = textwrap.dedent(source).lstrip("\n").encode()
        path = folder / f"{name}.py"
        path.write_bytes(source)
        self.packages.add(module.partition(".")[0])
        importlib.invalidate_caches()
        return path

    def load(self, source, module="lib"):
        self.write(module, source)
        sys.modules.pop(module, None)
        return importlib.import_module(module)

    def release(self, name, version, *files):
        """Write the metadata that installing a wheel leaves."""
        folder = self.root / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        (folder / "RECORD").write_text("".join(f"{file},,\n" for file in files or ["METADATA"]))
        importlib.invalidate_caches()
        return folder

    def unload(self):
        for name in [name for name in sys.modules if name.partition(".")[0] in self.packages]:
            del sys.modules[name]

    def environment(self, **variables):
        return (
            os.environ | {"PYTHONPATH": str(self.root), "PYTHONDONTWRITEBYTECODE": "1"} | variables
        )

    def python(self, *arguments, env=None, **options):
        """Run another Python that sees this library, in the folder above it."""
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=self.environment(**env or {}),
            timeout=120,
            **{"cwd": self.root.parent, "capture_output": True, "text": True} | options,
        )

    def script(self, source, **options):
        """What a script prints. It must succeed."""
        done = self.python("-c", textwrap.dedent(source), **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def command(self, *arguments, **options):
        return self.python("-m", "rewriter", *arguments, **options)
