"""What the daemon and its clients agree on. Importing this package alone loads no pydantic."""

__version__ = "0.2.0"
