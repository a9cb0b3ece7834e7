"""The fifth rung: a model is asked once, last, and its words count only when validated."""
