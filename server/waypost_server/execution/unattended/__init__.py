"""What a person who is away is told: the overview, and notifications."""
