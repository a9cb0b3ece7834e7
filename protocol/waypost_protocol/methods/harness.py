"""`harness/*`: hooks, and how they are installed."""
