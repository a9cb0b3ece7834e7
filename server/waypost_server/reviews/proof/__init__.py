"""The proof: which changed statements the checks run, and whether any test depends on them."""
