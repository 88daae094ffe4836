import pytest

from properties import coverage, driver, scope
from properties.notation import Table
from properties.pools import FLOATS, values
from properties.tables import TABLES

needs_numpy = pytest.mark.skipif(not scope.np, reason="the list of what is supported needs NumPy")


@pytest.fixture(scope="module")
def worker():
    worker = driver.Driver()
    yield worker
    worker.close()


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.thorough] * (table.tier == "thorough"))
        for name, table in TABLES.items()
        if table.tier != "long"
    ],
)
def test_table(worker, name):
    report = worker.check(name)
    assert not report.faults, "\n".join(report.faults)
    assert report.calls >= len(TABLES[name].rows)


def missing_from_all():
    return coverage.missing(TABLES.values())


@needs_numpy
def test_everything_that_the_library_declares_has_a_row(worker):
    assert worker.run(missing_from_all) == []


def missing_from_few():
    return coverage.missing([Table("few", "math.sin(x), 'a'.upper()", {"x": FLOATS})])


@needs_numpy
def test_a_function_with_no_row_is_noticed(worker):
    missing = worker.run(missing_from_few)
    assert {"math.cos", "str.lower"} <= {*missing}
    assert not {"math.sin", "str.upper"} & {*missing}


def check_rows(text):
    return driver.check(Table("planted", text, {"n": values(1, 0)}), seed=0)


@pytest.mark.thorough
def test_a_difference_and_a_crash_name_their_calls(worker):
    (fault,) = worker.run(check_rows, "list({9, 8 * n, 1})").faults
    assert fault.startswith("list({9, 8 * n, 1})\n  with n = (")
    assert "in place of" in fault
    crashing = "n or ctypes.cast(8, ctypes.POINTER(ctypes.c_int))[0]"
    (fault,) = worker.run(check_rows, crashing).faults
    assert fault.endswith("with n = (0, )\n  crashes or never ends")
