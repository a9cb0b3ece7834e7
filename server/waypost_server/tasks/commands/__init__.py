"""The pure commands that change a task. `lifecycle.decide` applies them."""
