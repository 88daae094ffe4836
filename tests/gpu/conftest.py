import functools
import os
import shutil

import pytest

from unboxed import cuda
from unboxed.cuda import driver

from . import mock_gpu
from .support import assemble, require_tools


@functools.cache
def has_hardware():
    return cuda.is_available()


@pytest.fixture(scope="module")
def gpu():
    """The mock, or None on hardware. All the PTX that is loaded must assemble."""
    require_tools()
    if os.environ.get("UNBOXED_TEST_HARDWARE"):
        driver.device_at(0)  # which says why, if there is none
    if not (has_hardware() or shutil.which("cc")):
        pytest.skip("there is no GPU, and the mock of one needs a C compiler")

    def load(device, ptx, registers, real=driver.Device._load):
        assemble(ptx)
        return real(device, ptx, registers)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver.Device, "_load", load)
        if has_hardware():
            yield None
            return
        mock = mock_gpu.install()
        mock_gpu.attach_modules(patch)
        mock.present = True
        yield mock
        mock.present = False
        driver.forget()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def mock(gpu):
    return gpu or pytest.skip("this looks inside the mock driver, and a real one is in use")
