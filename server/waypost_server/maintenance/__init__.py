"""Deletes what is old from the store, and exports a task."""
