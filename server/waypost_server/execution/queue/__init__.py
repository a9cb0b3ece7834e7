"""Starts queued runs as slots come free."""
