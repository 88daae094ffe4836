"""A function that is cut into pieces does what the whole one does."""

import pytest
from oracle import agree

import unboxed
from unboxed.passes import splitting


@pytest.fixture(autouse=True, params=[8, pytest.param(60, marks=pytest.mark.thorough)])
def tiny_pieces(request, monkeypatch):
    monkeypatch.setenv("UNBOXED_CACHE_DIR", "")
    monkeypatch.setenv("UNBOXED_GC_STRESS", "1")
    sizes = {"LARGEST_WHOLE": 30, "PIECE": 12, "SMALLEST_PIECE": 3, "LONGEST_BLOCK": 5}
    for name, size in (sizes | {"LARGEST_TANGLE": request.param}).items():
        monkeypatch.setattr(splitting, f"_{name}", size)


def tangled(n):
    first, total = [n, n + 1], 0.5
    for i in range(n):
        pair = [first[i % 2], i]
        if i == 7:
            return -1.0
        if i % 3 == 1:
            continue
        try:
            total += 12 // (i - 2) + pair[0]
            first = [pair[1], first[0]]
        except ZeroDivisionError:
            total *= pair[0]
        if total > 60:
            break
    else:
        total += first[n % 3]
    return total + first[0]


def test_values_exits_and_errors_cross_between_pieces():
    agree(tangled, *[(n,) for n in (*range(12), 100)])


@pytest.mark.thorough
def test_there_are_pieces_and_a_traceback_does_not_show_them():
    assert "tangled.part1" in unboxed.code(tangled, 1, stage="ir")
    with pytest.raises(IndexError) as caught:
        unboxed.jit(tangled)(2)
    assert [entry.name for entry in caught.traceback if "tangled" in entry.name] == ["tangled"]
