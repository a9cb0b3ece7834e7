"""The executor that starts a fresh agent for each step, and commits what is accepted."""
