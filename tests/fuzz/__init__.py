"""Coverage-guided fuzzers of what reads outside input. `make test` does not run them.

    .venv/bin/python -m pip install atheris
    .venv/bin/python -m tests.fuzz.frames -max_total_time=180

The others are `tests.fuzz.payloads` and `tests.fuzz.shell`. All of libFuzzer's options apply. A
finding is saved as `crash-*` in the present folder, and is run again by giving that file's name.
Keep each one as an ordinary test, beside those of the code that it broke.
"""
