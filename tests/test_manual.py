"""The examples on a page make one script, in which each `print` has its output as a comment."""

import re

import pytest
from oracle import ROOT
from processes import python


def examples_on(page):
    text = (ROOT / f"docs/{page}.md").read_text()
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


@pytest.mark.thorough
@pytest.mark.parametrize("page", ["tutorial", "semantics", "numba", "clusters", "derivatives"])
def test_the_examples_print_what_they_say(page, tmp_path):
    script = examples_on(page)
    if "import numpy" in script:
        pytest.importorskip("numpy")
    (tmp_path / "page.py").write_text(script)
    expected = re.findall(r"print\(.*\)  # (.*)", script)
    assert expected and python(tmp_path / "page.py").splitlines() == expected


IMPORTS = "import ctypes, random, unboxed\nfrom dataclasses import dataclass\nimport numpy as np\n"


@pytest.mark.thorough
@pytest.mark.parametrize("page", "fastmath language layouts numbers numpy simd threads".split())
def test_the_reference_pages_examples_run(page, tmp_path):
    """These leave out the usual imports, and check themselves with `assert`."""
    pytest.importorskip("numpy")
    (tmp_path / "page.py").write_text(IMPORTS + examples_on(page))
    python(tmp_path / "page.py")
