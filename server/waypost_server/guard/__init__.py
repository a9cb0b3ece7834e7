"""The conversation guard: it holds a message that was typed into the wrong window."""
