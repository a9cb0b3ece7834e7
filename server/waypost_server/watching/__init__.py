"""Watches a session that has no task, and tells the person what its work has changed."""
