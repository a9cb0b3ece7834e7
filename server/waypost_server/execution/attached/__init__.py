"""The executor for work that an agent does in a person's own session."""
