"""Tests that come first: a red step adds them, and they are awaited until they pass."""
