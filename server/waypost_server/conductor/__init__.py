"""Drives a task without a person at the keyboard."""
