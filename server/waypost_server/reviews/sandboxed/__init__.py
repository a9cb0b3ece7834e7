"""The commands that a reviewer asks to have run in the sandbox."""
