"""The way in for agent harnesses: hooks, the session API, `install` and `doctor`."""
