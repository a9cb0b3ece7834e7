"""Other programs' settings files: adding Waypost's entries, and leaving every other byte."""
