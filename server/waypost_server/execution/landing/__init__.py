"""Takes accepted work to its target branch, or to a pull request."""
