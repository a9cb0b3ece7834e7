"""The logic of the GitHub Action, whose steps are in `action.yml` at the repository's root.

It runs as two processes, so that the one which holds the token has ended before any of the
change's code starts: `prepare` finds the base and the overrides, and `verify` reviews.
"""
