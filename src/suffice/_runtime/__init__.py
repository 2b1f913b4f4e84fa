"""The only owner of tasks: it runs samples within budgets, limits and retries.

docs/architecture.md follows a question through these files.
"""
