"""The examples on a page make one script, in which each `print` has its output as a comment."""

import re

import pytest
from oracle import ROOT
from processes import python


@pytest.mark.thorough
@pytest.mark.parametrize("page", ["tutorial", "semantics", "numba", "clusters", "derivatives"])
def test_the_examples_print_what_they_say(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    script = "\n".join(blocks)
    if "import numpy" in script:
        pytest.importorskip("numpy")
    (tmp_path / "page.py").write_text(script)
    expected = re.findall(r"print\(.*\)  # (.*)", script)
    assert expected and python(tmp_path / "page.py").splitlines() == expected
