"""A store's finished samples as a recording."""

import json
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

import orjson

from suffice._runtime.resume import JUDGES_KEY
from suffice.answers import AUTO
from suffice.errors import StoreError
from suffice.recording import RecordedArm, RecordedQuestion
from suffice.result import Vote
from suffice.store.database import Path, connect, explained

_SAMPLES = """
SELECT questions.rowid, questions.id, questions.question, gold, other_golds, kind, arm, arm_key,
       answer, sum(prompt_tokens), sum(completion_tokens), score
FROM questions JOIN samples ON samples.question = questions.key JOIN calls ON sample = samples.id
WHERE outcome IS NOT NULL AND outcome != 'copy' AND finish NOT IN ('error', 'cancelled')
      AND substr(calls.key, 1, length(?1)) != ?1
GROUP BY questions.rowid, samples.id ORDER BY questions.rowid, samples.id
"""


def export_recording(path: Path) -> Iterator[RecordedQuestion]:
    """Where a question met one arm's name with different settings, only the newest count."""
    if not os.path.isfile(path):
        raise StoreError(f"There is no store at {path}.")
    with closing(connect(path)) as connection, explained(path):
        rows = connection.execute(_SAMPLES, [JUDGES_KEY])
        for (number, id_, question, gold, others, kind), group in groupby(
            rows, itemgetter(*range(6))
        ):
            samples = [row[6:] for row in group]
            newest = {arm: key for arm, key, *_ in samples}
            by_arm: dict[str, list[Vote]] = {}
            for arm, key, *vote in samples:
                if key == newest[arm]:
                    by_arm.setdefault(arm, []).append(Vote(*vote))
            arms = {name: RecordedArm.of(samples) for name, samples in by_arm.items()}
            asked = orjson.loads(question)
            text = asked if isinstance(asked, str) else question
            yield RecordedQuestion(
                number if id_ is None else json.loads(id_),
                text,
                gold,
                kind or "auto",
                arms,
            ).graded(kind or AUTO, others and json.loads(others))


def stored_prices(path: Path) -> dict[str, Any]:
    """By model name, in dollars per million tokens, as of the last run."""
    with closing(connect(path)) as connection, explained(path):
        rows = connection.execute("SELECT model, price FROM prices")
        return {model: tuple(json.loads(price)) for model, price in rows}
