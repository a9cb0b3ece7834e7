"""Agent sessions: their log, and the one gate that orders guard, task and runtime."""
