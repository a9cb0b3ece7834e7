"""Finds the checks and the setup that `waypost init` proposes. It reads files, and runs nothing.

Each ecosystem's module finds packages, with candidates for checks. `proposal.py` puts them in
order and drops repeats. A check that is red on an untouched project blocks every run, so the
project's own scripts come before a guess, and a tool that may be missing is left out.
"""
