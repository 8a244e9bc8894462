import tomllib
from pathlib import Path


def test_the_version_is_that_of_the_project(toy):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))
    done = toy.command("--version")
    expected = f"rewriter {project['project']['version']}\n"
    assert (done.returncode, done.stdout, done.stderr) == (0, expected, "")
