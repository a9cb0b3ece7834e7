"""Hollow features with weak tests, as a lazy agent writes them, and honest versions of some.

Model-labelled, and written without sight of the code that finds proofs. No hollow one should be
`proven`, and every honest one should.
"""
