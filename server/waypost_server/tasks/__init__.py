"""The task lifecycle: pure commands over one table, and the registry that stores the results."""
