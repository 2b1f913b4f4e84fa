import json

import pytest

from suffice.errors import InputError
from suffice.recording import read_recording
from suffice.recording.grading import spelt_as_in


@pytest.mark.parametrize(
    ("answer", "gold", "kind", "right"),
    [
        ("0.5", "1/2", "number", True),
        ("3244047.1", "3244047.0999999996", "number", True),
        ("10/3", "3.33333333333333", "number", True),
        ("3.33", "3.33333333333333", "number", False),
        ("0", "0.00000123", "number", False),
        ("864", r"864 \mbox{ inches}^2", "math", True),
        (r"5 \text{ km}", r"5 \text{ cm}", "math", False),
        ("8", "-8", "math", False),
    ],
)
def test_grading(answer, gold, kind, right):
    assert (spelt_as_in([None, answer], gold, kind) == answer) == right


def recording_with(tmp_path, gold="18", **changes):
    arm = {"answers": ["18", None], "completion_tokens": [5, 6], "prompt_tokens": 9, **changes}
    row = {"id": 1, "gold": gold, "kind": "number", "arms": {"m/cot": arm}}
    (path := tmp_path / "r.jsonl").write_text("\n" + json.dumps(row))
    return read_recording(path)


@pytest.mark.parametrize("changes", [{"gold": 18}, {"gold": "18.0"}, {"answers": [18.0, None]}])
def test_a_recordings_numbers_are_read_as_text(tmp_path, changes):
    assert recording_with(tmp_path, **changes) == recording_with(tmp_path)


@pytest.mark.parametrize(
    "changes", [{"prompt_tokens": "9"}, {"completion_tokens": [5, None]}, {"answers": [[], "1"]}]
)
def test_a_bad_recording_names_its_line(tmp_path, changes):
    with pytest.raises(InputError, match="line 2"):
        recording_with(tmp_path, **changes)
