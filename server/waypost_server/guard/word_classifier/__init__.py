"""Compares the words of a message with those of each window. It keeps no state and sends nothing.

The caller keeps a `Topic` for each session. `tokenizer` turns a text into terms, `features` turns
terms into numbers, and `scoring.predict` decides with the parameters in `fit.json`. After any
change to the terms or the features, run `tools/fit_guard` again.
"""
