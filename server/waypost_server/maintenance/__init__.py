"""What is done to the store as a whole: bounding it, and taking a task out of it."""
