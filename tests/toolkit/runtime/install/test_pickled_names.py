"""The module names in pickles, which differ from the modules' paths."""

import pytest

PACKAGE = "rewriter.runtime.install"
NAMED = [
    ("holding", "functions.holder", "Lease"),
    ("late", "functions.late_import", "Late"),
    ("placement", "functions.placement", "with_code"),
    ("wrapping", "functions.redirects", "_flat_wrapper"),
]


@pytest.mark.parametrize("first", ["pickled", "real"])
@pytest.mark.parametrize(("pickled", "real", "name"), NAMED)
def test_both_names_give_one_module_whichever_comes_first(toy, pickled, real, name, first):
    printed = toy.script(f"""
        import importlib, pickle, sys
        importlib.import_module("{PACKAGE}.{pickled if first == "pickled" else real}")
        sys.path_importer_cache.clear()
        import {PACKAGE}.{pickled} as pickled, {PACKAGE}.{real} as real
        print(pickled is real, *pickle.dumps(real.{name}, 0).decode().split()[:2])
    """)
    assert printed.split() == ["True", f"c{PACKAGE}.{pickled}", name]


def test_no_other_name_is_found_and_no_other_import_is_hooked(toy):
    printed = toy.script(f"""
        import importlib.util, sys
        finders = list(sys.meta_path)
        print(importlib.util.find_spec("{PACKAGE}.absent"), sys.meta_path == finders)
    """)
    assert printed.split() == ["None", "True"]
