"""The one reader of shell text, and what is known of how programs take their arguments."""
