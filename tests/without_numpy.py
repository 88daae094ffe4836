"""A plugin for where NumPy is not installed. It skips each test that uses NumPy, and only those.

While tests are collected, their `import numpy` gives a stand-in, so that the rest of a file still
runs. The package itself never gets it.
"""

import builtins
import os
from pathlib import Path
from types import ModuleType

import pytest

from unboxed import CompileError

REASON = "needs NumPy, which is not installed"
TESTS = Path(__file__).parent
_import = builtins.__import__


class StandIn:
    """NumPy, and all that is made from it. Using one in a test skips the test."""

    __name__ = "numpy"

    def use(self, *args, **keywords):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip(REASON)
        return self

    def __getattr__(self, name):
        if name.startswith("_") and name != "__deepcopy__":
            raise AttributeError(name)
        return self.use()

    def __iter__(self):
        return iter([self.use()])

    __call__ = __getitem__ = __setitem__ = __neg__ = __lt__ = __gt__ = use


for operator in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "or"):
    setattr(StandIn, f"__{operator}__", StandIn.use)
    setattr(StandIn, f"__r{operator}__", StandIn.use)


def import_for_tests(name, globals=None, *args, **keywords):
    is_test = Path((globals or {}).get("__file__") or "").is_relative_to(TESTS)
    if is_test and name.partition(".")[0] == "numpy":
        module = ModuleType(name)
        module.__getattr__ = StandIn().__getattr__
        return module
    try:
        return _import(name, globals, *args, **keywords)
    except ModuleNotFoundError as error:
        # A test may name an inner module that the package loads only for NumPy's users.
        if is_test and error.name == "numpy" and name.count(".") > 1:
            pytest.skip(REASON, allow_module_level=True)
        raise


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builtins, "__import__", import_for_tests)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test may also import NumPy as it runs, or give the stand-in to the compiler."""
    try:
        return (yield)
    except ModuleNotFoundError as error:
        importer = Path(pytest.ExceptionInfo.from_exception(error).traceback[-1].path)
        if error.name != "numpy" or importer.is_relative_to(TESTS.parent / "src"):
            raise
    except (CompileError, TypeError) as error:
        if StandIn.__name__ not in str(error) and __name__ not in str(error):
            raise
    pytest.skip(REASON)


pytest_runtest_setup = pytest_runtest_call
