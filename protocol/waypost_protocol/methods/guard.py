"""`guard/*`: held messages and handoffs."""
