"""One module for each noun of the protocol. A handler translates, and decides nothing."""

import importlib
import pkgutil

# Importing a module registers its handlers.
for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
