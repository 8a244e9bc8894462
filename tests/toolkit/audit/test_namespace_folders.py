"""A folder without `__init__.py` is part of a module's name if the project imports it so."""

import pytest

from rewriter.audit.project import from_path

PACKAGE = {"src/ns/shop/__init__.py": "", "src/ns/shop/names.py": ""}
PLAIN = ["shop", "shop.hooks", "shop.names"]
IN_FULL = ["ns.shop", "ns.shop.hooks", "ns.shop.names"]
ROWS = {
    "no import shows it": ("from . import names", ".", PLAIN),
    "a library of the folder's name": ("from ns.shop import other", ".", PLAIN),
    "a module that the project has not": ("from ns.shop.other import x", ".", PLAIN),
    "a comment": ("# from ns.shop.names import x", ".", PLAIN),
    "an import": ("from ns.shop.names import x", ".", IN_FULL),
    "one in a function": ("def f():\r\n\timport ns.shop.names\r\n", ".", IN_FULL),
    "the namespace is audited": ("import ns.shop.names", "src/ns", IN_FULL),
    "the package is": ("import ns.shop.names", "src/ns/shop", IN_FULL),
    "one file is": ("import ns.shop.names", "src/ns/shop/hooks.py", IN_FULL),
    "two levels": ("import src.ns.shop.names", ".", [f"src.{name}" for name in IN_FULL]),
}


def modules(folder, files, audited):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return sorted(source.module for source in from_path(str(folder / audited)).sources.values())


@pytest.mark.parametrize(("text", "audited", "expected"), ROWS.values(), ids=ROWS)
def test_the_modules_names(tmp_path, text, audited, expected):
    assert modules(tmp_path, PACKAGE | {"src/ns/shop/hooks.py": text}, audited) == expected


def test_a_checkout_that_is_named_after_its_package(tmp_path):
    files = {"ns/ns/__init__.py": "import ns.tests.data", "ns/tests/__init__.py": "", "ns/tests/data.py": ""}  # fmt: skip
    assert modules(tmp_path, files, "ns") == ["ns", "tests", "tests.data"]
