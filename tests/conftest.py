import os
import tempfile

# Verify the IR after every pass, and keep the tests' compiled code apart from the user's.
os.environ["UNBOXED_VERIFY"] = "1"
os.environ.setdefault("UNBOXED_CACHE_DIR", tempfile.mkdtemp(prefix="unboxed-tests-"))
