"""Reviews: durable jobs that gather the evidence and decide whether work counts as done."""
