"""Finding recordings, and the prices kept beside them."""

from pathlib import Path

import orjson

from suffice.bench.graded import Prices
from suffice.errors import InputError


def find_recordings(source: str) -> list[Path]:
    """The recordings in a file or folder. None are found in a data set, or in its name."""
    path = Path(source)
    if not path.is_dir():
        return [path] if path.is_file() and _is_recording(path) else []
    if found := [file for file in sorted(path.glob("*.jsonl")) if _is_recording(file)]:
        return found
    raise InputError(f"The folder {source} holds no recording (a .jsonl file of arms' answers).")


def _is_recording(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        first = next((line for line in lines if line.strip()), "")
    return path.suffix.lower() != ".csv" and '"arms"' in first and '"completion_tokens"' in first


def prices_beside(recording: Path) -> Prices:
    path = recording.with_name("prices.json")
    if not path.exists():
        return {}
    try:
        listed = orjson.loads(path.read_text(encoding="utf-8-sig"))
        prices = {model: (float(read), float(written)) for model, (read, written) in listed.items()}
        if not all(0 <= rate < float("inf") for price in prices.values() for rate in price):
            raise ValueError("a price is negative")
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f'{path} must hold dollars per million tokens, as {{"model": [in, out]}}: {error}'
        ) from error
    return prices
