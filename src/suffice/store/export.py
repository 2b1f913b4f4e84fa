"""A store's finished samples as a recording."""

import json
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

import orjson

from suffice.errors import StoreError
from suffice.recording import RecordedArm, RecordedQuestion
from suffice.recording.grading import spelt_as_in
from suffice.result import Vote
from suffice.store.database import Path, connect, explained

_SAMPLES = """
SELECT questions.rowid, questions.id, questions.question, gold, kind, arm, arm_key, answer,
       sum(prompt_tokens), sum(completion_tokens), score
FROM questions JOIN samples ON samples.question = questions.key JOIN calls ON sample = samples.id
WHERE outcome IS NOT NULL AND outcome != 'copy' AND finish NOT IN ('error', 'cancelled')
GROUP BY questions.rowid, samples.id ORDER BY questions.rowid, samples.id
"""


def export_recording(path: Path) -> Iterator[RecordedQuestion]:
    """Where a question met one arm's name with different settings, only the newest count."""
    if not os.path.isfile(path):
        raise StoreError(f"There is no store at {path}.")
    with closing(connect(path)) as connection, explained(path):
        rows = connection.execute(_SAMPLES)
        for (number, id_, question, gold, kind), group in groupby(rows, itemgetter(0, 1, 2, 3, 4)):
            samples = [row[5:] for row in group]
            newest = {arm: key for arm, key, *_ in samples}
            by_arm: dict[str, list[Vote]] = {}
            for arm, key, *vote in samples:
                if key == newest[arm]:
                    by_arm.setdefault(arm, []).append(Vote(*vote))
            arms = {name: RecordedArm.of(samples) for name, samples in by_arm.items()}
            asked = orjson.loads(question)
            text = asked if isinstance(asked, str) else question
            answers = [answer for arm in arms.values() for answer in arm.answers]
            yield RecordedQuestion(
                number if id_ is None else json.loads(id_),
                text,
                spelt_as_in(answers, gold, kind or "auto", text),
                kind or "auto",
                arms,
            )
