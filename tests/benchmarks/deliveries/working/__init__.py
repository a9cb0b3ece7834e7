"""A model-labelled set, written without sight of the rules, that the rules may be tuned on.

A label is what a careful engineer would say who knows only the diff and the check. Cases on which
two would disagree are left out, such as a regression whose expected value was updated to match.
"""
