"""Has a model draft a plan, or rewrite the pending steps of one."""
