"""Answers that have a value: numbers, quantities and expressions."""
