"""Published data sets by name, from the Hugging Face hub."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from suffice.errors import InputError, needs_extra


@dataclass(frozen=True, slots=True)
class Published:
    repository: str
    file: str
    kind: str


_GPQA_DIAMOND = Published("Idavidrein/gpqa", "gpqa_diamond.csv", "choice")
DATA_SETS = {
    "gsm8k": Published("openai/gsm8k", "main/test-00000-of-00001.parquet", "number"),
    "gsm8k:train": Published("openai/gsm8k", "main/train-00000-of-00001.parquet", "number"),
    "gsm-hard": Published("reasoning-machines/gsm-hard", "gsmhardv2.jsonl", "number"),
    "math-500": Published("HuggingFaceH4/MATH-500", "test.jsonl", "math"),
    "mmlu": Published("cais/mmlu", "all/test-00000-of-00001.parquet", "choice"),
    "gpqa": _GPQA_DIAMOND,
    "gpqa:diamond": _GPQA_DIAMOND,
    "gpqa:main": replace(_GPQA_DIAMOND, file="gpqa_main.csv"),
    "gpqa:extended": replace(_GPQA_DIAMOND, file="gpqa_extended.csv"),
    "aime-2024": Published("Maxwell-Jia/AIME_2024", "aime_2024_problems.parquet", "number"),
    "aime-2025": Published("math-ai/aime25", "test.jsonl", "number"),
    "aime-2026": Published("math-ai/aime26", "aime2026.jsonl", "number"),
}


def look_up(name: str) -> Published | None:
    if subject := re.fullmatch(r"mmlu:([a-z_ -]+)", name.lower()):
        folder = re.sub("[ -]", "_", subject[1])
        return replace(DATA_SETS["mmlu"], file=f"{folder}/test-00000-of-00001.parquet")
    return DATA_SETS.get(name.lower())


def download(data_set: Published) -> Path:
    with needs_extra("data"):
        import huggingface_hub
        from huggingface_hub import errors

    page = f"https://huggingface.co/datasets/{data_set.repository}"
    try:
        return Path(
            huggingface_hub.hf_hub_download(data_set.repository, data_set.file, repo_type="dataset")
        )
    except errors.GatedRepoError as error:
        raise InputError(
            f"this data set is gated. Accept its terms at {page}, "
            "then set HF_TOKEN or run `hf auth login`."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise InputError(f"the hub has no {data_set.file}. Check the name at {page}.") from error
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        raise InputError(
            f"it can't be fetched from the Hugging Face hub ({type(error).__name__}). Check the "
            f"connection and HF_TOKEN, or download {data_set.file} from {page} and give its path."
        ) from error
