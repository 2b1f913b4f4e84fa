"""Rate limits, and all else that the users of one model on one account share."""
