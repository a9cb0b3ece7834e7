"""The rules about an agent's tool calls: loops, unsafe repeats, contracts and facts."""
