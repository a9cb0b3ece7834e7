"""Gets a task's work done: the task service, and the conducted and attached executors."""
