"""A rule for each ONNX operator, which says what it is in primitives."""

from importlib import import_module
from pkgutil import iter_modules

# Importing a module registers its rules.
for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")
