"""The record of a run: a line of JSON for each program, written at once, and their summary."""

import json
import os
import re
import statistics
from collections import Counter, defaultdict

_VERDICTS = ("agreed", "refused", "unusable", "repeated", "failed")


class Ledger:
    def __init__(self, path, resumes):
        self.entries, self._seen, self._path = [], set(), path
        #: The programs that have agreed since one failed. No other verdict counts or interrupts.
        self.run = self.longest_run = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        kept = path.read_text().rpartition("\n")[0] if resumes and path.exists() else ""
        for line in kept.splitlines():
            self._count(json.loads(line))
        path.touch()
        os.truncate(path, len(kept) + bool(kept))  # a kill may have left half a line

    def add(self, entry):
        if entry["verdict"] == "agreed" and entry["digest"] in self._seen:
            entry["verdict"] = "repeated"
        with self._path.open("a") as file:
            print(json.dumps(entry), file=file)
        self._count(entry)

    def _count(self, entry):
        self.entries.append(entry)
        self._seen.add(entry["digest"])
        self.run = 0 if entry["verdict"] == "failed" else self.run + (entry["verdict"] == "agreed")
        self.longest_run = max(self.longest_run, self.run)

    def verdicts(self):
        return Counter(entry["verdict"] for entry in self.entries)

    def summary(self):
        by_kind = defaultdict(list)
        for entry in self.entries:
            by_kind[entry["kind"]].append(entry)
        heads = ["kind", *_VERDICTS, "calls", "lines: median, 90%, most"]
        rows = [heads, ["---"] * len(heads)]
        rows += [_row(*item) for item in (*sorted(by_kind.items()), ("all", self.entries))]
        agreed = [entry for entry in self.entries if entry["verdict"] == "agreed"]
        settings = Counter(setting for entry in agreed for setting in entry["settings"])
        refusals = Counter(
            re.sub(r"\d+", "N", reason) for entry in self.entries for reason in entry["refusals"]
        )
        slowest = max(self.entries, key=lambda entry: entry["seconds"])
        return "\n".join(
            [
                *(f"| {' | '.join(map(str, row))} |" for row in rows),
                *(f"{count:6} agreed with {name}" for name, count in settings.most_common()),
                *(f"{count:6} refusals: {why[:150]}" for why, count in refusals.most_common(8)),
                *(f"{e['name']}: {e['summary']}" for e in self.entries if e["verdict"] == "failed"),
                f"The slowest: {slowest['name']}, which took {slowest['seconds']} s.",
                f"The longest run that agreed: {self.longest_run} programs.",
            ]
        )


def _row(kind, entries):
    verdicts = Counter(entry["verdict"] for entry in entries)
    lines = sorted(entry["lines"] for entry in entries)
    spread = f"{statistics.median_low(lines)}, {lines[len(lines) * 9 // 10]}, {lines[-1]}"
    return [kind, *(verdicts[v] for v in _VERDICTS), sum(e["calls"] for e in entries), spread]
