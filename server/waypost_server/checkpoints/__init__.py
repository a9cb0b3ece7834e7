"""Saves uncommitted work before a command discards it, and brings it back."""
