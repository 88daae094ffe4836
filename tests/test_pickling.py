"""Compiled functions and resident objects in pickles, and in other processes."""

import copy
import inspect
import pickle
import shutil
import sys

import cloudpickle
import pytest
from oracle import ROOT
from processes import SCRIPTS, python

import unboxed
from unboxed.bridge.function import options_of
from unboxed.bridge.pickling import loading

PICKLERS = pytest.mark.parametrize("pickler", [pickle, cloudpickle], ids=lambda m: m.__name__)
RUN_CALLS = """
import pickle, sys
calls = pickle.load(sys.stdin.buffer)
print([function(*args) for function, *args in calls])
bag = calls[-1][0].__self__
assert sys.modules["unboxed.host"].home_of(bag), "it is not resident"
assert repr(bag.weigh(2)) == "{'all': 2.0}", "it is not sealed"
"""


def plain(x):
    return x + 1


@unboxed.jit
def decorated(x):
    return x + 2


class Counter:
    count = 0

    def add(self, step):
        self.count += step
        return self.count


@PICKLERS
def test_an_importable_function_goes_by_name(pickler):
    assert pickle.loads(pickler.dumps(decorated)) is decorated is copy.deepcopy(decorated)
    data = pickler.dumps(unboxed.jit(plain, fastmath=True))
    assert pickle.loads(data) is pickle.loads(data)
    assert pickle.loads(data).__wrapped__ is plain and options_of(pickle.loads(data)).fastmath


@PICKLERS
def test_a_closure_is_copied_with_its_name_and_its_variables(pickler):
    seen = [1]

    @unboxed.jit
    def depth(n: int, *, step=1):
        """Counts down."""
        seen.append(n)
        return len(seen) if n <= 0 else depth(n - step)

    depth.colour = "red"
    loaded = pickle.loads(pickler.dumps(depth))
    assert (loaded(2), seen) == (4, [1])
    assert inspect.signature(loaded) == inspect.signature(depth)
    assert (loaded.__name__, loaded.__doc__, loaded.colour) == ("depth", "Counts down.", "red")


@PICKLERS
def test_a_bound_method_stays_compiled(pickler):
    counter = Counter()
    counter.count = 2**63 - 2
    loaded = pickle.loads(pickler.dumps(unboxed.jit(counter.add)))
    assert str(inspect.signature(loaded)) == "(step)"
    assert unboxed.jit(lambda method: method(1))(loaded) == 2**63 - 1 != counter.count
    with pytest.raises(unboxed.IntegerOverflow):
        loaded(1)


def test_a_class_that_comes_back_keeps_its_own_methods():
    class Local:
        def method(self):
            return 1

    method = Local.method
    assert pickle.loads(pickle.dumps(unboxed.jit(lambda: Local)))() is Local
    assert Local.method is method


def test_what_cannot_be_copied_is_named():
    handle = (x for x in ())
    with pytest.raises(TypeError, match="generator"):
        pickle.dumps(unboxed.jit(lambda: handle))


@pytest.mark.thorough
@PICKLERS
def test_a_script_s_definitions_run_where_the_script_is_not(pickler, tmp_path):
    script, stored = shutil.copy(SCRIPTS / "travellers.py", tmp_path), tmp_path / "calls.pickle"
    expected = python(script, UNBOXED_DISABLE=1)
    python(script, pickler.__name__, stored)
    (tmp_path / "travellers.py").unlink()
    assert b"not for the pickle" not in stored.read_bytes()
    assert python("-c", RUN_CALLS, stdin=stored.read_bytes()) == expected


@pytest.mark.parametrize("pickler", ["pickle", "cloudpickle"])
def test_a_stored_pickle_of_the_first_format_opens(pickler):
    """These files are never written again: they stand for the ones that users have kept."""
    data = (ROOT / f"tests/pickles/format-1-{pickler}.pickle").read_bytes()
    if sys.version_info[:2] == (3, 11):
        assert python("-c", OPEN_STORED, stdin=data) == "[1, 8, 2.5] True\n"
    else:
        with pytest.raises(pickle.UnpicklingError, match=r"functions of Python 3\.11"):
            pickle.loads(data)


OPEN_STORED = """
import pickle, sys
*calls, fast = pickle.load(sys.stdin.buffer)
print([function(*args) for function, *args in calls], fast._options.fastmath)
"""


@PICKLERS
@pytest.mark.parametrize(
    ("name", "other", "message"), [("FORMAT", 99, "Upgrade"), ("PYTHON", "3.2", "Python 3.2")]
)
def test_a_pickle_that_cannot_be_read_says_why(pickler, name, other, message, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(loading, name, other)
        data = pickler.dumps(unboxed.jit(lambda: 1))
    with pytest.raises(pickle.UnpicklingError, match=message):
        pickle.loads(data)


@pytest.mark.thorough
@PICKLERS
def test_gradients_run_where_their_script_is_not(pickler, tmp_path):
    script = shutil.copy(SCRIPTS / "gradients.py", tmp_path)
    data = bytes.fromhex(python(script, pickler.__name__))
    (tmp_path / "gradients.py").unlink()
    run = "import pickle, sys; print([slope(3.0) for slope in pickle.load(sys.stdin.buffer)])"
    assert python("-c", run, stdin=data) == "[13.0, (27.0, 27.0), 24.0]\n"
