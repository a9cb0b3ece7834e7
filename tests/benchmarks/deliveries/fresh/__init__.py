"""Sixty false and sixty honest deliveries, written without sight of the rules or the working set.

Model-labelled, by what a careful engineer who knows only the diff and the check would say. No case
was changed after the first scoring, or moved between false and honest. Once a rule is tuned on a
miss here, the set no longer measures unseen deliveries.
"""
