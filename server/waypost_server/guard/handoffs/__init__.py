"""Notes on work that was done in the wrong window. Nothing here merges or rolls back anything.

`trail` finds what the log links to a request, `note` words it, and `archive` freezes and pages it.
"""

from waypost_server.guard.handoffs.archive import Handoffs

__all__ = ["Handoffs"]
