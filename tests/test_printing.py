"""`print`, streams and `sys`."""

import io
import sys

import pytest
from oracle import agree

import unboxed


class Loud:
    def __str__(self):
        print("<converting>", end="")
        return "loud"


class Recorder:
    def __init__(self):
        self.writes = []

    def write(self, text):
        self.writes.append(text)


def test_print():
    def show(x, words, sep):
        print()
        print(x, 2.5, None, True, "\u4e16", sep=sep)
        print(*words, sep="-", end=None, flush=True)
        print(1, Loud(), end="!", file=sys.stdout)
        sys.stdout.write(chr(ord("a") + x))
        recorder = Recorder()
        print(x, x, file=recorder)
        return recorder.writes

    agree(show, (1, ["a", "b"], ", "), (300, [], ""), (-200, ["c"], None), (1, ["c"], 7))


def test_print_follows_an_assignment_to_stdout():
    def capture(x):
        saved, sys.stdout = sys.stdout, io.StringIO()
        with sys.stdout:
            print(x)
            text, sys.stdout = sys.stdout.getvalue(), saved
        print("after")
        return text

    agree(capture, (5,))


def test_streams_are_shared():
    def copy(source, target):
        print(source.readline().__len__(), file=target)
        target.writelines(source)
        return target

    target = io.StringIO()
    assert unboxed.jit(copy)(io.StringIO("one\ntwo\nthree"), target) is target
    assert target.getvalue() == "4\ntwo\nthree"


def test_sys(capsys):
    def use():
        sys.setrecursionlimit(sys.getrecursionlimit())
        print("warned", file=sys.stderr)
        info = sys.float_info
        return info.epsilon, info.max, sys.maxsize, sys.version_info >= (3, 12), sys.argv[:1]

    agree(use)
    assert capsys.readouterr().err == "warned\n" * 2


@pytest.mark.parametrize("status", [None, 3, "failed"])
def test_exit(status):
    with pytest.raises(SystemExit) as caught:
        unboxed.jit(lambda status: sys.exit(status))(status)
    assert caught.value.code == status


def test_input_reads_a_line(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("12\n"))
    compiled = unboxed.jit(lambda: int(input()) + 1)
    assert compiled() == 13
    with pytest.raises(EOFError):
        compiled()
