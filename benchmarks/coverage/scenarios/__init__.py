"""What is simulated. Every module in this folder adds its list `SCENARIOS`."""

from importlib import import_module
from pkgutil import iter_modules

SCENARIOS = [
    scenario for module in iter_modules(__path__) for scenario in import_module(f"{__name__}.{module.name}").SCENARIOS
]
