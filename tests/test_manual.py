"""The examples on a page make one script, in which each `print` has its output as a comment."""

import re
import shutil
import subprocess

import pytest
from oracle import ROOT
from processes import python

PRINTING = ["tutorial", "semantics", "numba", "clusters", "derivatives"]
ASSERTING = ["fastmath", "language", "layouts", "numbers", "numpy", "simd", "threads"]
SETTINGS = ROOT / "tests/settings"


def examples_on(page, language="python"):
    text = (ROOT / f"docs/{page}.md").read_text()
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


@pytest.mark.thorough
@pytest.mark.parametrize("page", PRINTING)
def test_the_examples_print_what_they_say(page, tmp_path):
    script = examples_on(page)
    if "import numpy" in script:
        pytest.importorskip("numpy")
    (tmp_path / "page.py").write_text(script)
    expected = re.findall(r"print\(.*\)  # (.*)", script)
    assert expected and python(tmp_path / "page.py").splitlines() == expected


IMPORTS = "import ctypes, random, unboxed\nfrom dataclasses import dataclass\nimport numpy as np\n"


@pytest.mark.thorough
@pytest.mark.parametrize("page", ASSERTING)
def test_the_reference_pages_examples_run(page, tmp_path):
    """These leave out the usual imports, and check themselves with `assert`."""
    pytest.importorskip("numpy")
    (tmp_path / "page.py").write_text(IMPORTS + examples_on(page))
    python(tmp_path / "page.py")


@pytest.mark.thorough
@pytest.mark.parametrize("page", sorted(path.stem for path in SETTINGS.iterdir()))
def test_excerpts_run_in_their_setting(page, tmp_path):
    """A setting has what a page's examples take for granted, then `---`, and then checks."""
    before, after = (SETTINGS / f"{page}.txt").read_text().split("---\n")
    for module in ("numpy", *re.findall(r"^import (scipy)", before, re.MULTILINE)):
        pytest.importorskip(module)
    (tmp_path / "page.py").write_text(IMPORTS + before + examples_on(page) + after)
    python(tmp_path / "page.py", cwd=ROOT)


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_the_library_is_built_and_called_as_the_page_shows(tmp_path):
    (tmp_path / "shapes.py").write_text(examples_on("build"))
    (tmp_path / "main.c").write_text(examples_on("build", "c").partition("\n}\n")[0] + "\n}\n")
    build, wrote, run, printed = examples_on("build", "console").splitlines()[:4]
    assert python("-m", *build.split()[1:], cwd=tmp_path).strip() == wrote
    assert subprocess.check_output(run[2:], shell=True, cwd=tmp_path, text=True).strip() == printed


def test_no_page_has_examples_that_are_not_run():
    pages = {path.stem for path in ROOT.glob("docs/*.md") if examples_on(path.stem)}
    assert pages == {*PRINTING, *ASSERTING, "build", *(path.stem for path in SETTINGS.iterdir())}
