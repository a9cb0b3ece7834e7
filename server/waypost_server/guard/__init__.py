"""The conversation guard, which holds a message that was typed into the wrong window."""
