"""Compares the library with CPython and NumPy, table by table."""

import argparse
import fnmatch

from properties.driver import Driver
from properties.tables import TABLES


def _options():
    parser = argparse.ArgumentParser("python tests/properties", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="which tables, such as 'str*'")
    parser.add_argument("--seed", type=int, default=0, help="draw other values")
    parser.add_argument("--long", action="store_true", help="also the tables that no test runs")
    parser.add_argument("--limits", action="store_true", help="list the rows that met a limit")
    return parser.parse_args()


def main():
    options, driver, rows, calls, faults = _options(), Driver(), 0, 0, 0
    for name, table in TABLES.items():
        is_named = any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns)
        if not is_named or (table.tier == "long" and not options.long):
            continue
        report = driver.check(name, options.seed)
        print(f"== {name}: {len(table.rows)} rows, {report.calls} calls, {report.seconds:.1f} s")
        for (row, limit), count in report.limited.items() if options.limits else ():
            print(f"{row}: {count} calls met the limit {limit!r}")
        print(*report.faults, sep="\n", end="\n" * bool(report.faults), flush=True)
        rows, calls = rows + len(table.rows), calls + report.calls
        faults += len(report.faults)
    driver.close()
    print(f"{rows} rows, {calls} calls, {faults} faults")
    return bool(faults) or not rows
