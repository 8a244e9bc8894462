import pytest

from tiny_upgrade import tiny_upgrade

FUNCTION = """
def step(batch, start):
    total = start + sum(batch)
    count = len(batch) + {extra}
    mean = total / max(count, 1)
    print({shown})
    return round(mean, 2)
"""
OLD = "K = 1\ndef show(x): return str(x)\n" + FUNCTION.format(extra=1, shown="show(mean)")
NEW = "K = 1\n" + FUNCTION.format(extra=1, shown="mean")


def project(top, shown):
    return f"import lib.core\n{top}{FUNCTION.format(extra=2, shown=shown)}lib.core.step = step\n"


IMPORTS = {
    "another line uses it": ("from lib.core import show\nx = show\n", None),
    "it is exported": ("from lib.core import show\n__all__ = ['show']\n", None),
    "alone": ("from lib.core import show\n", ""),
    "alone in a block": ("if lib:\n    from lib.core import show\n", "if lib:\n    pass\n"),
    "after a semicolon": ("x = 1; from lib.core import show\n", "x = 1; pass\n"),
    "the first name": ("from lib.core import show, K\n", "from lib.core import K\n"),
    "the last name": ("from lib.core import K, show\n", "from lib.core import K\n"),
    "one name a line": ("from lib.core import (\n    K,  # mine\n    show,\n)\n", "from lib.core import (\n    K,  # mine\n)\n"),
}  # fmt: skip


@pytest.mark.parametrize(("before", "after"), IMPORTS.values(), ids=IMPORTS)
def test_an_import_goes_with_its_last_use(before, after):
    done = tiny_upgrade(project(before, "show(mean)"), OLD, NEW)
    assert done.text == project(before if after is None else after, "mean")


def test_an_import_that_was_never_used_stays():
    done = tiny_upgrade("from lib.core import show\n", OLD, NEW)
    assert done.actions == [(1, "left")]


def test_an_import_that_another_file_takes_from_here_stays():
    top = "from lib.core import show\n"
    files = {"patches.py": project(top, "show(mean)"), "main.py": "from patches import show\n"}
    assert tiny_upgrade(files, OLD, NEW).text == project(top, "mean")
