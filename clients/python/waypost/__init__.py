"""The Python client of Waypost. Only the names in `__all__` are public."""

from waypost.client import Client, connect
from waypost.errors import WaypostError
from waypost_protocol import __version__

__all__ = ["Client", "WaypostError", "__version__", "connect"]
