"""What all users of one model on one account share: its rate limits, and what it has shown."""
