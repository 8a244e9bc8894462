"""Statements that undo a patch are no patches."""

import pytest

from found_sites import described, patches_in, uses_in

APPLY = "def apply():\n    Runner.step = mine  #!\n"
UNDOINGS = {
    "from a global": "kept = Runner.step\ndef undo():\n    Runner.step = kept",
    "from a table": "def undo(kept):\n    Runner.step = kept['step']",
    "from the wrapper": (
        "def undo():\n    kept = getattr(Runner.step, 'inner', None)\n    Runner.step = kept"
    ),
    "by deleting": "def undo():\n    del Runner.step",
}


@pytest.mark.parametrize("undoing", UNDOINGS.values(), ids=UNDOINGS)
def test_undoing_is_no_patch(undoing):
    found = patches_in(APPLY + undoing)
    assert list(map(described, found)) == ["lib.core.Runner.step = OwnFunction"]


def test_an_original_that_is_kept_on_the_class():
    found = patches_in(f"Runner.kept = Runner.step  #!\n{APPLY}Runner.step = Runner.kept")
    assert [patch.path[-1] for patch in found] == ["kept", "step"]


def test_a_second_binding_of_a_patched_function_is_a_patch():
    found = patches_in("lib.core.clip = mine  #!\nlib.other.clip = lib.core.clip  #!")
    assert described(found[1]) == "lib.other.clip = Borrowed"


def test_an_attribute_that_the_project_gives_an_instance_is_no_use():
    text = "def f(one: Runner):\n    one.size = 1\ndef g(one: Runner):\n    return one.size"
    assert uses_in(text, "size") == []


def test_a_name_that_is_saved_before_it_is_set_is_a_use():
    assert len(uses_in("kept = lib.real  #!\ndef f():\n    lib.real = float", "real")) == 1
