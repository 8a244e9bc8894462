"""The rounds: a wrong mend is dropped alone, and several mends meet in one function."""

from rewriter.upgrade import mending
from rewriter.upgrade.mend_table import Mend, Turn, all_mends
from rewriter.upgrade.outcomes import Mended
from tiny_upgrade import assert_mended, tiny_upgrade

F = "def f(x):\n    return x * 2\n"


def test_a_mend_that_adds_an_alarm_is_dropped_and_the_others_stay(monkeypatch):
    def careless(row, files):
        edit = files["patches.py"].replace_lines(2, 2, "from lib.core import h\n")
        return Mended("took h", (edit,)) if row.target == "lib.core:g" else None

    monkeypatch.setattr(mending, "all_mends", lambda: [Mend(Turn.COPIES, careless), *all_mends()])
    project = "from lib.core import f\nfrom lib.core import g\n"
    done = tiny_upgrade(project, F + "g = h = 1", {"lib/core.py": "", "lib/b.py": F})
    assert done.text == project.replace("core import f", "b import f")
    assert done.actions == [(1, "mended"), (2, "left")]
    assert "a mend (took h) was dropped, since after it patches.py:2 would break" in done.notes


def test_a_move_a_renaming_and_a_merge_meet_in_one_copy(tmp_path):
    body = "    total = sum(xs)\n    count = max(len(xs), 1)\n    share = total / count\n    return round(share, 2)\n"
    callers = "def run():\n    return mean(xs=[1, 3])\n"
    old = F + "def mean(xs):\n" + body + callers
    new = (
        old.removeprefix(F).replace("xs", "rows").replace("    share", "    total -= 0\n    share")
    )
    own = body.replace("share, 2", "lib.core.f(share), 2")
    project = (
        f"import lib.core\ndef mean(xs):\n{own}lib.core.mean = mean\nassert lib.core.run() == 4\n"
    )
    changes = {
        "xs": "rows",
        "    share": "    total -= 0\n    share",
        "core.f": "b.f",
        "import lib.core\n": "import lib.core\nimport lib.b\n",
    }
    assert_mended(project, (old, {"lib/core.py": new, "lib/b.py": F}), changes, tmp_path)
