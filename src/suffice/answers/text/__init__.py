"""Answers in words: finding them in a reply, and what the question says of them."""
