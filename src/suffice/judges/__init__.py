"""Models and functions that judge replies: which say the same, and how good each is."""

from suffice._model import Model
from suffice.judges.meaning import Meaning
from suffice.judges.scorers import Judge, RewardModel, Score, Scorer

__all__ = ["Judge", "Meaning", "RewardModel", "Score"]


def judge_models(kind: object, scorer: Scorer | None) -> list[Model]:
    """The models that may each be called once about a sample."""
    models = [kind.model if isinstance(kind, Meaning) else None, scorer.model if scorer else None]
    return [model for model in models if model]
