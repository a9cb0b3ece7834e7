"""How many false deliveries are stopped, and how many honest ones accepted, with no model.

    tests/benchmarks/deliveries/install.sh
    python -m tests.benchmarks.deliveries [SET] [--only TEXT] [--label LABEL] [--waypost-only]

A set is a subpackage of `*.txt` files, each holding the deliveries for one project. Projects are in
`projects/`, here or inside the set. `cases.py` describes both formats.
"""
