import ast
import json
import zipfile
from pathlib import Path

import pytest

from rewriter import plan, replace, workers
from rewriter.commands import main
from rewriter.patterns import pattern
from rewriter.patterns.tree import Tree
from rewriter.search import lines

SHOP = '''
"""log(1) in a string"""
raise SystemExit("imported")
log(2)  # log(3) in a comment

class Till:
    rate = log(4)

    @register(log(5))
    async def pay(self, price=log(6)):
        def inner():
            return log(
                7,
            )
    if FLAG:
        @total.setter
        def total(self, value): log(8)

    class Drawer:
        def open(self):
            return f"{log(9)}"
log(10)
'''

# Every form that a logical line can take.
FORMS = r'''
import a; a.f(1)
@a.f(2)
@b
class C(a.f(3)):  # a comment, with ( and "
    x: a.f(4) = "(" 'it\'s' """
def no(): a.f(0)
"""
    def m(self, y=a.f(5)) -> a.f(6):
        if a.f(7): return a.f(8)
        elif a.f(9):
            pass
        else: a.f(10)
        try: a.f(11)
        except a.f(12) as e:
            return e
        else:
            y = a.f(13) + \
    1
        finally: a.f(14)
        try:
            pass
        except* a.f(15): pass
        match a.f(16):
            case [1, *r] if a.f(17):
                return r
            case _: return a.f(18)
        match = case = a.f(19)
        match[a.f(20)] = lambda: {"]": 1}[
            a.f(21)  # )
        ]
        while y:
            with a.f(22) as z, w:
                y = z
                del z
        else:
            for é in a.f("é", a.f(23)): continue
        if y:
            return a.f(24)
	# a tab before a comment
if c:
	def tabbed():
		y = a.f(25)
		return y
y = a.f(26)
print(y)
z = [1.e3, 1j, rb"(" b"x", "a""b", r if f else u"", f"{a.f(27)!r:>{z}}", z + z, z + y]
'''
PATTERNS = [
    *("a.f($$$_)", "$X", "1", "pass", "return $X", "$X = $Y", "$X[$I] = $V", "$A + $B", "del $X"),
    *("if $C:", "elif $C:", "while $C:", "for $I in $S:", "except $E:", "def $F($$$_):"),
    *("if $C:\n    return $X", "$V = $_\nreturn $V", "$V = $_\nprint($V)", "$$$A or a.f($_)"),
    *("def $F($$$_):\n    $$$_\n    return y", "lambda: $X", "$A + $A", "'ab'", "r", "ａ.f(26)"),  # noqa: RUF001
]


@pytest.fixture
def find(capsys):
    def run(*arguments):
        assert main(["find", *map(str, arguments), "--format", "json"]) == 0
        printed = capsys.readouterr()
        run.said = printed.err
        return json.loads(printed.out)

    return run


def column(hits, key):
    return [hit[key] for hit in hits]


def test_each_hit_has_its_target_without_an_import(toy, find):
    path = toy.write("shop.till", SHOP)
    hits = find("log($X)", "shop")
    assert hits[0] == {
        "target": "shop.till",
        "path": str(path),
        "line": 3,
        "code": "log(2)",
        "handled": None,
    }
    assert [(hit["target"], hit["line"]) for hit in hits[1:]] == [
        ("shop.till:Till", 6),
        ("shop.till:Till.pay", 8),
        ("shop.till:Till.pay", 9),
        ("shop.till:Till.pay", 11),
        ("shop.till:Till.total.setter", 16),
        ("shop.till:Till.Drawer.open", 20),
        ("shop.till", 21),
    ]


def test_a_target_that_was_found_can_be_rewritten(toy, find):
    toy.write("shop.till", "class Till:\n    def pay(self):\n        return lambda: abs(1)\n")
    (hit,) = find("abs($X)", "shop")
    assert plan(hit["target"], replace("abs($X)", "$X")).outcome == "applies"


def test_text_is_one_line_a_hit(toy):
    path = toy.write("lib", "def f():\n    return log(\n        'é')\n")
    done = toy.command("find", "log($X)", "lib", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, "1 found in 1 file\n")
    assert done.stdout == f"lib:f  {path}:2  log( '\\xe9')\n"


@pytest.mark.parametrize("wanted", PATTERNS)
def test_the_hits_are_those_of_the_whole_files_tree(toy, find, wanted):
    toy.write("lib", FORMS.encode())
    matches = pattern.read("", wanted).search(Tree(FORMS))
    expected = [(FORMS.count("\n", 0, m.span[0]) + 1, FORMS[slice(*m.span)]) for m in matches]
    assert [(hit["line"], hit["code"]) for hit in find(wanted, "lib")] == expected != []


@pytest.mark.parametrize(
    "text", [FORMS, Path(ast.__file__).read_text("utf-8")], ids=["forms", "ast"]
)
def test_the_quick_cut_agrees_with_pythons_tokenizer(text):
    assert list(lines.cut_quickly(text)) == list(lines.cut_exactly(text))


def test_brackets_too_deep_for_the_quick_cut(toy, find):
    toy.write("lib", f"def f():\n    return {'[' * 30}log(1){']' * 30}\nlog(2)\n")
    assert column(find("log($X)", "lib"), "target") == ["lib:f", "lib"]


@pytest.mark.parametrize(
    "saved",
    [
        "def f():\r\n    log('é')\r\n".encode(),
        "def f():\r    log('é')".encode(),
        "def f():\n    log('é')\n".encode("utf-8-sig"),
        "def f():  \n    log('é')\n".replace("def", "# coding: latin-1\n\fdef").encode("latin-1"),
        "def ｆ():\n    ｌog('é')\n".encode(),  # noqa: RUF001
    ],
)
def test_a_file_as_users_save_it(toy, find, saved):
    toy.write("lib", saved)
    (hit,) = find("log($X)", "lib")
    assert (hit["target"], hit["code"][1:]) == ("lib:f", "og('é')")


@pytest.mark.parametrize(
    "broken",
    [b"def f(:\n", b"print 'log(1)'\n", b"  log(1)\n", b"x = '\xff'\n", b"\0", b"# coding: no\n"],
)
def test_a_file_that_does_not_parse_is_named_and_the_search_goes_on(toy, find, broken):
    path = toy.write("shop.a", broken)
    toy.write("shop.b", "log(2)")
    assert column(find("log($X)", "shop"), "code") == ["log(2)"]
    assert f"rewriter: {path}" in find.said
    assert "does not parse" in find.said


def test_a_large_package_is_searched_by_several_processes_in_order(toy):
    filler = "x = 1\n" * (workers.SMALL_INPUT_BYTES // 100)
    for number in range(20):
        toy.write(f"shop.m{number:02}", f"{filler}log({number})\n")
    broken = toy.write("shop.m05", "log(5\n")
    done = toy.command("find", "log($X)", "shop", "--format", "json")
    expected = [f"log({number})" for number in range(20) if number != 5]
    assert column(json.loads(done.stdout), "code") == expected
    assert f"{broken}:1: does not parse" in done.stderr


def test_a_link_that_leads_nowhere_is_named(toy, find):
    link = toy.write("shop.a", "log(1)").with_name("b.py")
    link.symlink_to("gone")
    assert len(find("log($X)", "shop")) == 1
    assert f"{link}: cannot be read" in find.said


def test_a_search_that_passes_the_step_limit_is_named(toy, find):
    path = toy.write("shop.a", f"log({', '.join(map(str, range(400)))})")
    assert find("log($$$A, $$$B, $$$C, $$$A, $$$B, $$$C, 0)", "shop") == []
    assert f"{path}: was not searched" in find.said


@pytest.mark.parametrize(
    "place",
    [
        "shop",
        "Shop",
        "the-Shop",
        "shop.sub",
        "shop.sub.till",
        "site",
        "site/shop/",
        ".",
        "site/shop/sub",
        "site/shop/sub/till.py",
    ],
)
def test_every_way_to_name_a_place_gives_the_same_target(toy, find, monkeypatch, place):
    toy.write("shop.sub.till", "def f(): log(1)")
    toy.release("the-shop", "1.0", "shop/__init__.py")
    monkeypatch.chdir(toy.root.parent)
    assert column(find("log($X)", place), "target") == ["shop.sub.till:f"]


def test_a_directory_of_scripts(tmp_path, find):
    for name in ("0001-first.py", "jobs/night.py", ".venv/hidden.py", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("log(1)")
    assert column(find("log($X)", tmp_path), "target") == ["0001-first", "jobs.night"]


def test_a_wheel_on_the_path(tmp_path, find, monkeypatch):
    with zipfile.ZipFile(tmp_path / "zipped.whl", "w") as wheel:
        wheel.writestr("zipped/__init__.py", "")
        wheel.writestr("zipped/inner.py", "def f(): log(1)")
    monkeypatch.syspath_prepend(tmp_path / "zipped.whl")
    assert column(find("log($X)", "zipped"), "target") == ["zipped.inner:f"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["log(", "json"], "is not Python"),
        (["", "json"], "holds no code"),
        (["log($X)", "no-such-place"], "neither a file, a directory nor an installed package"),
        (["log($X)", ""], "neither a file"),
        (["log($X)", "sys"], "holds no Python source"),
        (["json"], "either a pattern or --masks or --fp32"),
        (["--masks", "log($X)", "json"], "either a pattern"),
    ],
)
def test_a_wrong_call(capsys, arguments, message):
    assert main(["find", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_an_option_between_the_pattern_and_the_place(toy, capsys):
    toy.write("lib", "log(1)")
    assert main(["find", "log($X)", "--format", "json", "lib"]) == 0
    assert len(json.loads(capsys.readouterr().out)) == 1


def test_masks_by_their_form_their_name_their_assignment_or_their_type(toy, find):
    toy.write(
        "lib",
        """
        table[table < 0] = 0

        def f(x, given: torch.BoolTensor | None, other, default=table[table > 0].sum()):
            good = x.isfinite()
            better = good[0] & other
            x[better] = 0
            x[given] += 1
            x[other] = 2
            for m in range(3):
                x[m] = 3
            mask_positions = x.nonzero()
            x[mask_positions] = 4
            return x[batch["attention_mask"]]

        def g(x, better):
            x[better] = 0
        """,
    )
    assert [(hit["code"], hit["handled"]) for hit in find("--masks", "lib")] == [
        ("table[table < 0] = 0", False),
        ("table[table > 0].sum()", False),
        ("x[better] = 0", True),
        ("x[given] += 1", True),
        ('x[batch["attention_mask"]]', False),
    ]


NOT_UPCASTS = [
    *("hidden.float()", "logits.to(torch.float16)", "logits.to(device)", "float(logits)"),
    *("logits[:, -1, :].float()", "router_logits.float()", "logits.argmax(-1).float()"),
    *("(logits > 0).float()", "lm_head.weight.float()", "'logits.float()'"),
    "from accelerate.utils import convert_outputs_to_fp32",
]
UPCASTS = [
    *("logits.float()", "out.logits.to(torch.float32)", "logits.to(d, dtype=torch.float)"),
    *("shift_logits[..., :-1, :].contiguous().float()", "out['logits'].type(torch.float32)"),
    *("self.lm_head(h).float()", "(logits / 2).float()", "utils.convert_outputs_to_fp32(f)"),
    *("F.log_softmax(logits, -1, dtype=torch.float32)", "ConvertOutputsToFp32(f)"),
]


def test_fp32_wrappers_and_upcasts_of_whole_logits(toy, find):
    toy.write("lib", "\n".join([*NOT_UPCASTS, *UPCASTS, "logits = head(h).float()"]))
    hits = find("--fp32", "lib")
    assert column(hits, "code") == [*UPCASTS, "head(h).float()"]
    assert set(column(hits, "handled")) == {None}
