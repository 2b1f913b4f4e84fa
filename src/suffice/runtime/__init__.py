"""The only owner of tasks: it runs samples within budgets, limits and retries."""
