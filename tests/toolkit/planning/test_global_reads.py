"""The globals that code reads, as taken from its bytes."""

from rewriter.compile.scaffold import global_reads


def test_more_names_than_one_byte_can_number():
    names = {f"name{number}" for number in range(300)}
    calls = "".join(f"    {name}().attribute\n" for name in sorted(names))
    source = f"def f():\n{calls}    global own\n    own = own + 1\nx = f, at_top\n"
    assert global_reads(compile(source, "lib.py", "exec")) == names | {"at_top"}
