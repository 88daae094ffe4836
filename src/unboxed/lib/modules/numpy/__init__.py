"""NumPy's scalars and arrays. This is loaded only once the user has imported NumPy.

docs/numpy.md has the rules and the limits.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
