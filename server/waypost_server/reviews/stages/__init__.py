"""The stages of a review, one file each."""
