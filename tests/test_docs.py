"""The manual's generated page is current, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest
from oracle import ROOT


def test_the_page_of_what_is_supported_is_current():
    page = (ROOT / "docs/supported.md").read_text()
    version = re.search(r"CPython\s(\d+\.\d+)", page)[1]
    if not sys.version.startswith(f"{version}."):
        pytest.skip(f"the page is for CPython {version}")
    command = [sys.executable, ROOT / "scripts/supported.py", "--print"]
    current = subprocess.check_output(command, text=True)
    assert page == current, "docs/supported.md is out of date: run `python scripts/supported.py`"


def test_links_lead_to_files():
    broken = [
        f"{page.name}: {target}"
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|py|png))[#)]", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert not broken
