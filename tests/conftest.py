import compileall
import importlib.util
import os
import signal
import tempfile
from pathlib import Path

# Verify the IR after every pass, and keep the tests' compiled code apart from the user's.
os.environ["UNBOXED_VERIFY"] = "1"
os.environ.setdefault("UNBOXED_CACHE_DIR", tempfile.mkdtemp(prefix="unboxed-tests-"))

# A process that a shell starts in the background inherits an order to ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As an install does. Where Python writes no bytecode, each process would compile the package anew.
compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)

pytest_plugins = [] if importlib.util.find_spec("numpy") else ["without_numpy"]
