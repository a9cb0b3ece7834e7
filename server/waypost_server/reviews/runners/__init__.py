"""What a check's output says. Nothing here does I/O."""

from waypost_server.reviews.runners.excerpt import telling_part
from waypost_server.reviews.runners.narrowing import narrow
from waypost_server.reviews.runners.results import Results, read_results
from waypost_server.reviews.runners.startup import cannot_start

__all__ = ["Results", "cannot_start", "narrow", "read_results", "telling_part"]
