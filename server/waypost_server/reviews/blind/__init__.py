"""Blind tests in a review: running them, what their outcomes mean, and keeping them."""
