"""`python -m unboxed`."""

import sys

from unboxed.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
