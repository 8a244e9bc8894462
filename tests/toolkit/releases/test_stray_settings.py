"""A setting that was meant to choose an index, and that uv would not follow, is an error."""

from pathlib import Path

import pytest

from rewriter import RewriteError
from rewriter.releases.uv_settings import UvSettings

UV_TOML, PROJECT = "uv.toml", "pyproject.toml"
URL = '"http://ada:hunter2@127.0.0.1/simple"'
INDEX, PROJECT_INDEX = f"[[index]]\nurl = {URL}\n", f"[[tool.uv.index]]\nurl = {URL}\n"
AT_THE_TOP = "put `index-url` at the top of the file, above all tables"

HARMLESS = {
    "a setting of a later uv": {UV_TOML: "shiny = true\n[pip]\nshiny = true"},
    "settings that look alike": {
        UV_TOML: f"publish-url = {URL}\npython-install-mirror = {URL}\n"
        "[pip]\nemit-index-url = true\nemit-find-links = true\nemit-index-annotation = true"
    },
    "other keys of an index": {UV_TOML: f"{INDEX}publish-url = {URL}\nexclude-newer = false"},
    "packages as keys": {
        PROJECT: '[tool.uv.sources]\nllama-index = {path = "x"}\n'
        "[tool.uv.exclude-newer-package]\nindex = false"
    },
    "a workspace": {PROJECT: "[tool.uv.workspace]\nmembers = []\nexclude = []"},
    "another tool's index": {PROJECT: f"[tool.other]\nindex-url = {URL}"},
    "uv.toml replaces the index": {UV_TOML: f"index-url = {URL}", PROJECT: PROJECT_INDEX},
    "uv.toml leaves an explicit index": {UV_TOML: "", PROJECT: f"{PROJECT_INDEX}explicit = true"},
}

# The file, its content, the key that is named, and the advice.
STRAY = {
    "an underscore": (UV_TOML, f"index_url = {URL}", "index_url", "did you mean `index-url`?"),
    "capitals": (UV_TOML, f"FIND_LINKS = [{URL}]", "FIND_LINKS", "did you mean `find-links`?"),
    "a plural": (UV_TOML, f"[[indexes]]\nurl = {URL}", "indexes", "did you mean `index`?"),
    "a flag's name": (
        UV_TOML,
        f"default-index = {URL}",
        "default-index",
        "declare an index with `[[index]]`",
    ),
    "no heading": (UV_TOML, f"url = {URL}", "url", "declare an index with `[[index]]`"),
    "pyproject's heading": (UV_TOML, PROJECT_INDEX, "tool.uv.index", "write it as `index`"),
    "pyproject's pip table": (
        UV_TOML,
        f"[tool.uv.pip]\nindex-url = {URL}",
        "tool.uv.pip.index-url",
        AT_THE_TOP,
    ),
    "pip's heading": (UV_TOML, f"[global]\nindex-url = {URL}", "global.index-url", AT_THE_TOP),
    "in the pip table": (UV_TOML, f"[pip]\nindex_url = {URL}", "pip.index_url", AT_THE_TOP),
    "below an index": (UV_TOML, f"{INDEX}index-url = {URL}", "index.index-url", AT_THE_TOP),
    "an index's key": (
        UV_TOML,
        f"{INDEX}defualt = true",
        "index.defualt",
        "did you mean `default`?",
    ),
    "sources in uv.toml": (
        UV_TOML,
        '[sources]\nshop = {index = "a"}',
        "sources",
        "write it as `tool.uv.sources` in pyproject.toml",
    ),
    "in tool.uv": (
        PROJECT,
        f"[tool.uv]\nindex_url = {URL}",
        "tool.uv.index_url",
        "did you mean `index-url`?",
    ),
    "source": (PROJECT, "[tool.uv.source]", "tool.uv.source", "did you mean `sources`?"),
    "below the workspace": (
        PROJECT,
        f"[tool.uv.workspace]\nindex-url = {URL}",
        "tool.uv.workspace.index-url",
        "put `index-url` right under `[tool.uv]`",
    ),
    "uv.toml's heading": (PROJECT, INDEX, "index", "write it as `tool.uv.index`"),
    "no tool": (PROJECT, f"[[uv.index]]\nurl = {URL}", "uv.index", "write it as `tool.uv.index`"),
}


def error_for(files):
    for name, text in files.items():
        Path(name).write_text(text)
    try:
        UvSettings.read()  # It makes no request.
    except RewriteError as error:
        return str(error).replace(f"{Path.cwd()}/", "")
    return None


@pytest.mark.parametrize("files", HARMLESS.values(), ids=HARMLESS)
def test_what_is_left_alone(index, files):
    assert error_for(files) is None


@pytest.mark.parametrize(("file", "text", "key", "advice"), STRAY.values(), ids=STRAY)
def test_a_stray_setting_is_named(index, file, text, key, advice):
    expected = f"cannot read uv's indexes from {file}: `{key}` is not read; {advice}"
    assert error_for({file: text}) == expected


def test_an_index_that_a_uv_toml_hides(index):
    assert error_for({UV_TOML: "offline = false", PROJECT: PROJECT_INDEX}) == (
        "cannot read uv's indexes from pyproject.toml: `tool.uv.index` is not read; "
        "the uv.toml beside it hides it, so move it there"
    )
