"""The default classifier: it needs no key, sends nothing anywhere and keeps no state.

The caller keeps a `Topic` for each session and asks `assess` about each human message. A text
becomes terms in `reading`, terms become features in `overlap`, and `assessment` decides with the
numbers of `fit.json`. Any change to the terms or features calls for `tools/fit_guard` again.
"""

from waypost_server.guard.classifier.assessment import Assessment, Label, Window, assess
from waypost_server.guard.classifier.topic import Topic

__all__ = ["Assessment", "Label", "Topic", "Window", "assess"]
