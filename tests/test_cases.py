"""Small programs on which compilers tend to differ from CPython."""

import pytest
from oracle import ROOT, agree, load, refusal

REFUSED = {
    "case_frozen_dataclass_identity": "`is` cannot compare two Version values",
}
CASES = {
    name: function
    for path in sorted((ROOT / "tests" / "cases").glob("*.py"))
    for name, function in vars(load(path)).items()
    if name.startswith("case_")
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    if name in REFUSED:
        assert REFUSED[name] in refusal(CASES[name]).reason
    else:
        agree(CASES[name])
