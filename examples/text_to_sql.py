"""Text to SQL: queries vote by the rows that they return from a read-only SQLite database.

It runs as it is on a scripted model. To use a real one, name it and its address:

    python examples/text_to_sql.py openai:NAME http://127.0.0.1:8000/v1
"""

import asyncio
import re
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from suffice import Model, solve
from suffice.testing import FakeModel

SCHEMA = "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, total REAL, status TEXT)"
ORDERS = [("Ada", 120, "paid"), ("Ada", 40, "paid"), ("Ben", 300, "refunded"), ("Cy", 90, "paid")]
QUESTION = f"""{SCHEMA};
status is 'paid' or 'refunded'.

Write one SQLite query for the name of the customer with the largest sum of paid orders.
Put it in a ```sql block."""

MOST_ROWS, MOST_SECONDS, MOST_BYTES = 1000, 2, 100_000
READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


def allow_reading(action, *_):
    """A read-only connection could still ATTACH another file, or write one with VACUUM INTO."""
    return sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY


def run_query(path, query):
    """The query's rows, or None if it fails, tries to write, or is too slow or too large."""
    deadline = time.monotonic() + MOST_SECONDS
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        database.set_authorizer(allow_reading)
        database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES)
        try:
            rows = database.execute(query).fetchmany(MOST_ROWS + 1)
        except sqlite3.Error:
            return None
    # Queries that are wrong in different ways all return nothing, so that is no vote.
    return sorted(rows, key=repr) if 0 < len(rows) <= MOST_ROWS else None


def rows_in(path):
    async def rows_of(reply):
        blocks = re.findall(r"```(?:sql(?:ite)?)?\s(.*?)```", reply, re.DOTALL | re.IGNORECASE)
        return await asyncio.to_thread(run_query, path, blocks[-1] if blocks else reply)

    return rows_of


def make_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(SCHEMA)
        database.executemany("INSERT INTO orders VALUES (NULL, ?, ?, ?)", ORDERS)


def scripted_model():
    paid = "FROM orders WHERE status = 'paid' GROUP BY"
    queries = [
        "SELECT customer FROM orders GROUP BY customer ORDER BY sum(total) DESC LIMIT 1",
        f"SELECT customer {paid} customer ORDER BY sum(total) DESC LIMIT 1",
        "DELETE FROM orders WHERE status = 'refunded'",
        f"SELECT customer FROM (SELECT customer, sum(total) t {paid} 1) ORDER BY t DESC LIMIT 1",
        f"SELECT customer AS name {paid} name ORDER BY -sum(total) LIMIT 1",
    ]
    return FakeModel([f"```sql\n{query}\n```" for query in queries])


async def main(model):
    with tempfile.TemporaryDirectory() as folder:
        make_database(path := Path(folder, "shop.db"))
        result = await solve(QUESTION, 5, model=model, kind=rows_in(path))
    print(f"Rows: {result.answer}\nVotes: {result.votes}\n{result.text}")


if __name__ == "__main__":
    name, url, *_ = *sys.argv[1:], None, None
    asyncio.run(main(Model(name, base_url=url) if name else scripted_model()))
