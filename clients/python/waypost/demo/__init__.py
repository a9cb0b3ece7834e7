"""`waypost demo`. Only the agent is scripted: the daemon, git and the checks are the real ones."""
