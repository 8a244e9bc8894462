PROGRAM = """
import sys, datasets
from rewriter import replace, rewrite, wrap

def f(row):
    return {"y": row["x"] + 1}

def scaled(original, row):
    return {"y": original(row)["y"] * 2}

n, sign = int(sys.argv[1]), sys.argv[2]
printed = set()
for _ in range(2):  # As when a notebook's cell is run again.
    edit = replace("$X + 1", f"floor($X) {sign} n", bind={"n": n}, imports="from math import floor")
    with rewrite(f, edit, *[wrap(scaled)] * len(sys.argv[3:])):
        mapped = datasets.Dataset.from_dict({"x": [1]}).map(f)
    printed.add((mapped._fingerprint, mapped[0]["y"]))
(only,) = printed
print(*only)
"""


def test_the_fingerprint_follows_the_edit_and_the_bound_values(toy, tmp_path):
    program = toy.write("program", PROGRAM)

    def run(*words, cache="cache"):
        done = toy.python(
            program,
            *words,
            env={"REWRITER_CACHE_DIR": str(tmp_path / cache), "PYTHONDONTWRITEBYTECODE": ""},
        )
        assert done.returncode == 0, done.stderr
        return tuple(done.stdout.split())

    runs = [run("5", "+"), run("6", "+"), run("5", "-"), run("5", "+", "wrap")]
    assert [value for _, value in runs] == ["6", "7", "-4", "12"]
    assert len({fingerprint for fingerprint, _ in runs}) == 4
    assert (run("5", "+"), run("5", "+", "wrap", cache="other")) == (runs[0], runs[3])
