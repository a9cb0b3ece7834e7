"""Drives a task with nobody at the keyboard: one worktree, one commit for each accepted step."""
