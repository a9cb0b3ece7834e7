"""What a check's output says. Nothing here does I/O."""

from waypost_server.runners.excerpt import failure_excerpt
from waypost_server.runners.narrowing import narrow
from waypost_server.runners.results import Results, read_results
from waypost_server.runners.startup import cannot_start

__all__ = ["Results", "cannot_start", "failure_excerpt", "narrow", "read_results"]
