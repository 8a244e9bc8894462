"""What static-masks writes and lists. What that code does is tested in tests/behaviour/masks."""

import json

import pytest

from rewriter import Transform, plan, replace
from rewriter.commands import main

# The code, and a part of the reason in its first note.
LEFT_ALONE = {
    "a load": ("return x[m]", "the selection itself is used"),
    "a load by a written mask": ("return x[x > 0]", "the selection itself is used"),
    "a load by a cast": ("return x[y[row_idx].bool()]", "the selection itself is used"),
    "a reduction over a dimension": ("return x[m].sum(0)", "only without arguments"),
    "a reduction with options": ("return torch.sum(x[m], dtype=y)", "passed to `torch.sum`"),
    "another method": ("return x[m].std()", "`.std` is used"),
    "another function": ("return numpy.sum(a=x[m])", "passed to `numpy.sum`"),
    "a function of a selection": ("return torch.log(x[m]).sum()", "passed to `torch.log`"),
    "a store of a function of a selection": ("x[m] = log(y[m])", "made from a selection"),
    "a store from another mask": ("x[m] = y[~m]", "made from a selection"),
    "a mask that is drawn twice": ("x[draw_mask()] = y[draw_mask()]", "another mask each time"),
    "a target that may change the mask": ("change(m)[m] = y[m]", "another mask each time"),
    "two masks": ("x[y > 0, y < 1] = 0", "a second mask or a list"),
    "a mask beside a list": ("x[m, [0, 1]] = 0", "a second mask or a list"),
    "several targets": ("x[m] = y[m] = 0", "other than a single assignment"),
    "unpacking": ("x[m], y = y", "other than a single assignment"),
    "a matrix product": ("x[m] @= y", "`@=`"),
    "a deletion": ("del x[m]", "it is deleted"),
    "masked_select": ("return torch.masked_select(x, m)", "the selection itself is used"),
    "masked_select by keyword": ("return x.masked_select(mask=m).sum()", "given by position"),
    "masked_select, unpacked": ("return x.masked_select(*m).sum()", "given by position"),
    "another's masked_select": ("return ops.masked_select(x, m).std()", "`.std` is used"),
}
NO_SITES = {
    "constants": "x[0] = x['a'] = x[-1].sum()",
    "slices": "x[1:, :y] += x[..., None].max()",
    "arithmetic": "x[y + 1] = 0",
    "a formatted key": "x[f'{y}'] = 0",
    "a converted index": "x[y.long()] = 0",
    "a load by what is named as an index": "return x[i], x[y.layer_idx], x[token_ids], x[key]",
    "an annotation": "y: list[Tensor] = x",
    "text": "return 'x[m] = 0'  # x[m].sum()",
}
REWRITTEN = {
    "x[m] = 0": "static_shape(x)[m] = 0",
    "x[x != x] = y": "static_shape(x)[x != x] = y",
    "x.data[:, 1, ~m.bool()] = y[0]": "static_shape(x.data)[:, 1, ~m.bool()] = y[0]",
    "(x + y)[m] **= 2": "static_pair(x + y)[m] **= static_operand(2)",
    "x[m] = y[m]": "static_pair(x)[m] = static_shape(y)[m]",
    "x[y.isnan()] -= y[(y.isnan())]": "static_pair(x)[y.isnan()] -= static_operand(static_shape(y)[y.isnan()])",
    "x[m] = x[~m].mean()": "static_shape(x)[m] = static_shape(x)[~m].mean()",
    "return -x[0][m].max().item()": "return -static_shape(x[0])[m].max().item()",
    "return torch.min(x[m])": "return static_reduce(torch.min, static_shape(x)[m])",
    "return torch.masked_select(x, m).sum()": "return static_select(torch.masked_select, x, m).sum()",
    "return torch.max(x.masked_select(m))": "return static_reduce(torch.max, static_shape(x).masked_select(m))",
    "return lambda: x[m].sum()": "return lambda: static_shape(x)[m].sum()",
    "if y: x[m] = 0": "if y: static_shape(x)[m] = 0",
}


def planned(toy, body):
    """The edits aimed at a function with this body, for `diff`, which needs no torch."""
    toy.write("lib", f"import torch\ndef f(x, y, m):\n    {body}\n")
    toy.write(
        "aimed",
        """
        from rewriter import Transform
        from rewriter_transforms.masks import TRANSFORM

        AIMED = Transform("aimed", target="lib:f", edits=TRANSFORM.parts[0].edits)
        """,
    )
    return "aimed:AIMED"


@pytest.fixture
def command(capsys):
    def run(*arguments):
        assert main([*arguments, "--format", "json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(("body", "reason"), LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_what_cannot_be_static_is_left_alone_and_listed(toy, command, body, reason):
    (result,) = command("diff", planned(toy, body))
    assert (result["outcome"], result["diff"]) == ("not-needed", "")
    assert result["notes"][0].startswith("lib.py:3: left alone: ")
    assert reason in result["notes"][0] and all("  # " in note for note in result["notes"])
    assert {site["handled"] for site in command("find", "--masks", "lib")} == {False}


@pytest.mark.parametrize("body", NO_SITES.values(), ids=NO_SITES)
def test_what_is_no_mask_is_passed_over(toy, command, body):
    (result,) = command("diff", planned(toy, body))
    assert (result["outcome"], result["notes"]) == ("not-needed", [])
    assert command("find", "--masks", "lib") == []


@pytest.mark.parametrize(("body", "expected"), REWRITTEN.items(), ids=list(REWRITTEN))
def test_the_new_code(toy, command, body, expected):
    (result,) = command("diff", planned(toy, body))
    assert f"\n+    {expected}\n" in result["diff"]
    assert result["notes"] == []
    assert {site["handled"] for site in command("find", "--masks", "lib")} == {True}


def test_a_function_that_uses_the_helpers_name_keeps_it(toy, command):
    (result,) = command("diff", planned(toy, "static_shape = 1; x[m] = static_shape"))
    assert "static_shape = 1; static_shape_1(x)[m] = static_shape\n" in result["diff"]
    assert result["notes"] == []


def test_any_function_can_be_given_and_one_without_sites_needs_nothing(toy):
    library = toy.load("def f(x):\n    return x[0]\n")
    assert plan(library.f, "static-masks").outcome == "not-needed"


def test_it_runs_after_a_specific_transform(toy):
    library = toy.load("def f(x, m):\n    x[m] = 0\n")
    specific = Transform("specific", target="lib:f", edits=[replace("x[m] = 0", "x.clear()")])
    results = plan(library.f, "static-masks", specific).results
    assert [(each.transform, each.outcome) for each in results] == [
        ("specific", "applies"),
        ("static-masks", "not-needed"),
    ]


def test_the_declaration_and_the_presets_import_no_torch(toy):
    toy.write("torch", "raise SystemExit('imported')")
    script = "import rewriter_transforms.masks.preset, rewriter_transforms.dpo.upcasts, rewriter_transforms.masks; print('loaded')"
    assert toy.script(script) == "loaded\n"


def test_a_second_process_finds_it_in_the_cache(toy):
    toy.write("lib", "def f(x, m):\n    return x[m], x[~m].std()\n")
    script = """
        import sys, rewriter, lib
        print(rewriter.plan(lib.f, "static-masks").results[0].notes, "rewriter.editing" in sys.modules)
    """
    (notes, was_edited), second = (toy.script(script).rsplit(maxsplit=1) for _ in range(2))
    assert "left alone" in notes and (was_edited, second) == ("True", [notes, "False"])
