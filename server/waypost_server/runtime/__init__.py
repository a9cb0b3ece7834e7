"""What is known about a running agent, folded from its calls. Nothing here does I/O."""
