"""Fits the numbers of the guard's default classifier: `python -m tools.fit_guard FILE`.

It needs numpy and scikit-learn, which the classifier itself does not.
`tests.benchmarks.guard_accuracy` reports how such a fit does on owners that it never saw.
"""
