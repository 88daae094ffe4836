"""Whatever changes under a compiled function, the next call gives CPython's answer or a refusal."""

import abc
import functools
import importlib
import numbers
import os
import signal
import subprocess
import sys
import typing
from collections.abc import Sequence

import pytest
from processes import environment, python

import unboxed


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes a module, as an editor would, and gives it as it was first imported."""

    def save(name, text):
        path = tmp_path / f"{name}.py"
        path.write_text(text)
        os.utime(path, (0, 0))  # no change of time gives the edit away
        importlib.invalidate_caches()
        names.add(name)
        return importlib.import_module(name)

    names = set()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield save
    for name in names:
        del sys.modules[name]


CALLEE = """
class Box:
    def size(self):
        return 1
def helper():
    return 10
"""
CALLER = """
import callee, unboxed
from callee import helper as imported
def plain(box):
    return callee.helper(), imported(), box.size(), callee.Box().size()
fast = unboxed.jit(plain)
"""


def test_a_reload_a_patch_and_new_code_are_seen(save):
    def check():
        answers.append(caller.fast(box))
        assert answers[-1] == caller.plain(box)

    callee, caller, answers = save("callee", CALLEE), save("caller", CALLER), []
    box = callee.Box()
    check()
    importlib.reload(save("callee", CALLEE.replace("1", "2")))
    check()
    type(box).size = lambda self: 3
    check()
    callee.helper.__code__ = (lambda: 40).__code__  # as IPython's autoreload does
    check()
    assert len(set(answers)) == 4


SOURCE = """
import math
def f(a, b):
    total = 0
    if a in {1, 2}:
        total += a
        total += b
    try:
        total += max(a, b, key=abs)
        total += 1 // a
    except ZeroDivisionError:
        pass
    return total + math.floor(a)
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("total = 0", "total = 1"),
        ("total = 0", "total = 0.0"),
        ("        total += b", "    total += b"),
        ("f(a, b)", "f(b, a)"),
        ("f(a, b)", "f(a, *b)"),
        ("{1, 2}", "{1, 3}"),
        ("key=", "default="),
        (
            "try:\n        total += max(a, b, key=abs)",
            "total += max(a, b, key=abs)\n    try:",
        ),
        ("import math", "import math\n"),
        ("    return", "return"),
        ("    pass", "    pass("),
    ],
)
def test_a_file_edited_since_its_import_is_refused(save, old, new):
    module = save("edited", SOURCE)
    save("edited", SOURCE.replace(old, new))
    with pytest.raises(unboxed.CompileError, match="has changed since it was imported"):
        unboxed.jit(module.f)(0, 5)


def test_an_edit_elsewhere_in_the_file_is_no_matter(save):
    module = save("edited", SOURCE)
    save("edited", SOURCE.replace("import math", "math = None") + "def g(): pass\n")
    assert unboxed.jit(module.f)(0, 5) == module.f(0, 5)


def test_an_edit_is_noticed_where_pytest_has_rewritten_the_asserts(save):
    text = "def f(x):\n    assert x > 0\n    return x + 1\n"
    pytest.register_assert_rewrite("rewritten")
    module = save("rewritten", text)
    assert "@pytest_ar" in module.f.__code__.co_names
    save("rewritten", text.replace("+ 1", "+ 2"))
    with pytest.raises(unboxed.CompileError, match="has changed"):
        unboxed.jit(module.f)(1)


PROGRAM = """
import os, resource, signal, sys, unboxed
if "killed" in sys.argv:
    os.replace = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
if "full" in sys.argv:
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
print(unboxed.jit(lambda: 6 * 7)(), "unboxed.frontend" in sys.modules)
"""


@pytest.mark.thorough
def test_a_kill_a_full_disk_and_a_truncated_entry_cost_only_time(tmp_path):
    def run(*how):
        return python("-B", script, *how, UNBOXED_CACHE_DIR=cache).split()

    script, cache = tmp_path / "program.py", tmp_path / "cache"
    script.write_text(PROGRAM)
    command, variables = [sys.executable, script, "killed"], environment(UNBOXED_CACHE_DIR=cache)
    assert subprocess.run(command, env=variables).returncode == -signal.SIGKILL
    drafts = set(cache.iterdir())
    assert run("full") == ["42", "True"] and set(cache.iterdir()) == drafts
    assert (run(), run()) == (["42", "True"], ["42", "False"])
    for entry in cache.iterdir():
        os.truncate(entry, entry.stat().st_size // 2)
    assert (run(), run()) == (["42", "True"], ["42", "False"])


@pytest.mark.thorough
def test_a_class_that_is_registered_later_is_seen_by_every_kind_of_test():
    class Base(abc.ABC): ...  # noqa: B024

    class Empty:
        def __len__(self):
            return 0

        def __getitem__(self, at):
            raise IndexError

    def classify(value):
        found = [isinstance(value, numbers.Number), issubclass(Empty, numbers.Real), False, False]
        match value:
            case Base():
                found[2] = True
        match value:
            case []:
                found[3] = True
        return found

    compiled = unboxed.jit(classify)
    for base in (Base, numbers.Number, numbers.Real, Sequence):
        assert compiled(Empty()) == classify(Empty())
        base.register(Empty)
    assert compiled(Empty()) == [True] * 4


def test_a_keyword_that_is_added_to_a_partial_is_seen():
    rounded = functools.partial(round)
    compiled = unboxed.jit(lambda: rounded(1.26))
    assert compiled() == 1
    rounded.keywords["ndigits"] = 1
    assert compiled() == 1.3


@pytest.mark.thorough
def test_a_registration_is_seen_however_far_away_it_is():
    class Base(abc.ABC): ...  # noqa: B024

    class Other(abc.ABC): ...  # noqa: B024

    @typing.runtime_checkable
    class Named(typing.Protocol):
        name: str

    class Plain: ...

    def classify(value):
        return isinstance(value, Base), isinstance(1, Base), isinstance(value, Named)

    def steps(value):
        while True:
            yield isinstance(value, Base)

    compiled, waiting = unboxed.jit(classify), unboxed.jit(steps)(1.5)
    assert compiled(Plain()) == classify(Plain())
    Late = type("Late", (Base,), {})
    for base, cls in (Late, Plain), (Base, Other), (Other, int), (Named, Plain):
        base.register(cls)
        assert compiled(Plain()) == classify(Plain()) and next(waiting) is False
    assert compiled(Plain()) == (True, True, True)
    Late.register(float)
    with pytest.raises(RuntimeError):
        next(waiting)


REGISTERS = """
import abc, sys, unboxed
class Base(abc.ABC): pass
if sys.argv[1:]:
    Base.register(int)
print(unboxed.jit(lambda text: isinstance(len(text), Base))(""), "unboxed.frontend" in sys.modules)
"""


@pytest.mark.thorough
def test_the_cache_knows_what_was_registered(tmp_path):
    (script := tmp_path / "registers.py").write_text(REGISTERS)
    printed = [python(script, *arguments).split() for arguments in (["yes"], [], ["yes"])]
    assert [answer for answer, _ in printed] == ["True", "False", "True"]
    assert printed[-1][1] == "False"
