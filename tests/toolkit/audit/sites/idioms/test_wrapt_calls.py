"""wrapt. The line that ends in `#!` is the site."""

import pytest

from found_sites import described, patches_in

STEP = ["lib.core.Runner.step = OwnFunction"]
CASES = {
    "the project's own module": ("wrapt.wrap_function_wrapper('app.patches', 'mine', mine)", []),
    "by a module's name": (
        "wrapt.wrap_function_wrapper('lib.core', 'Runner.step', mine)  #!",
        STEP,
    ),
    "on a class": ("wrapt.wrap_function_wrapper(Runner, name='step', wrapper=mine)  #!", STEP),
    "under an alias": (
        "from wrapt.patches import wrap_function_wrapper as w\nw(lib.core, 'Runner.step', mine)  #!",
        STEP,
    ),
    "in a helper": (
        "def wrap(name):\n    wrapt.wrap_function_wrapper('lib.core', f'Runner.{name}', mine)\n"
        "wrap('step')  #!",
        STEP,
    ),
    "as a decorator": (
        "@wrapt.patch_function_wrapper('lib.core', 'Runner.step')  #!\ndef around(*a): ...",
        STEP,
    ),
    "a wrapper by hand": ("Runner.step = wrapt.FunctionWrapper(Runner.step, mine)  #!", STEP),
    "its decorators": ("Runner.step = wrapt.decorator(mine)(Runner.step)  #!", STEP),
    "in two steps": (
        "holder, name, _ = wrapt.resolve_path('lib.core', 'Runner.step')\n"
        "wrapt.apply_patch(holder, name, mine)  #!",
        STEP,
    ),
    "when imported": (
        "@wrapt.when_imported('lib.core')\ndef hook(core):\n    core.Runner.step = mine  #!",
        STEP,
    ),
    "an import hook": (
        "def hook(core):\n    core.Runner.step = mine  #!\n"
        "wrapt.register_post_import_hook(hook, 'lib.core')",
        STEP,
    ),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_patches(text, expected):
    assert list(map(described, patches_in("import wrapt\n" + text))) == expected


def test_a_vendored_copy():
    text = (
        "from .wrapt import wrap_function_wrapper\nwrap_function_wrapper(Runner, 'step', mine)  #!"
    )
    (patch,) = patches_in(text, wrapt="def wrap_function_wrapper(*arguments): ...")
    assert (described(patch), patch.is_read) == (STEP[0], True)
