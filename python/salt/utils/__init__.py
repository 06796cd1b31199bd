"""In Salt, `import salt.utils` is enough to reach most helpers, because something has imported them."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError:
        raise AttributeError(f"saltern does not provide salt.utils.{name}") from None
