"""How the bounds on a text's tokens compare with real tokenizers, as Markdown tables.

    python -m benchmarks.token_bound HuggingFaceTB/SmolLM2-135M-Instruct o200k_base

A tokenizer is a name on the Hugging Face hub, a tiktoken encoding, or a file: tokenizer.json,
tekken*.json, a SentencePiece model, or tiktoken ranks as Llama 3 has them. LABEL=TOKENIZER names
its column. The weights were chosen on even seeds, so the default seed gives other texts.
"""

import argparse
import base64
import json
import random
from collections.abc import Callable
from pathlib import Path
from statistics import median

from suffice._tokens import count_text
from tests.tokens.texts import corpus, slices

SIZES = [40, 100, 300, 1000, 1000, 3000, 3000, 10_000, 30_000]


def load(name: str) -> Callable[[str], int]:
    path = Path(name)
    if name.endswith("_base"):
        return _ranked(name)
    if path.name.startswith("tekken"):
        spec = json.loads(path.read_bytes())
        config = spec["config"]
        used = spec["vocab"][: config["default_vocab_size"] - config["default_num_special_tokens"]]
        return _ranked("cl100k_base", [row["token_bytes"] for row in used], config["pattern"])
    if path.is_file() and path.suffix != ".json":
        if path.read_bytes()[:1] != b"\n":
            return _ranked("cl100k_base", path.read_text().split()[::2])
        import sentencepiece

        pieces = sentencepiece.SentencePieceProcessor(model_file=name)
        # The space that SentencePiece puts before a whole prompt belongs to the chat template.
        return lambda text: len(pieces.encode("\n" + text)) - len(pieces.encode("\n"))
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(name) if path.is_file() else Tokenizer.from_pretrained(name)
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


def _ranked(name: str, vocabulary: list[str] | None = None, split: str = ""):
    import tiktoken

    encoding = tiktoken.get_encoding(name)
    if vocabulary:
        encoding = tiktoken.Encoding(
            "file",
            pat_str=split or encoding._pat_str,
            mergeable_ranks={base64.b64decode(t): rank for rank, t in enumerate(vocabulary)},
            special_tokens={},
        )
    return lambda text: len(encoding.encode_ordinary(text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizers", nargs="+")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--texts", type=Path, help="a folder of more texts, as KIND/FILE")
    args = parser.parse_args()

    texts = corpus(args.seed, SIZES)
    rng = random.Random(args.seed)
    for path in sorted(args.texts.glob("*/*")) if args.texts else []:
        more = slices(path.read_text("utf-8"), rng, [100, 1000, 3000, 10_000])
        texts.setdefault(path.parent.name, []).extend(more)
    counters = {spec.partition("=")[0]: load(spec.rpartition("=")[2]) for spec in args.tokenizers}
    real = {
        kind: [[count(text) for text in some] for count in counters.values()]
        for kind, some in texts.items()
    }
    for field, worst in [("most", min), ("likely", min), ("least", max)]:
        print(f"\n`{field}` / real tokens: {worst.__name__} (median)\n")
        print("| text |", " | ".join(counters), "|")
        print("|---" * (len(counters) + 1) + "|")
        for kind, some in texts.items():
            ours = [getattr(count_text(text), field) for text in some]
            ratios = [[a / b for a, b in zip(ours, counts, strict=True)] for counts in real[kind]]
            print(
                f"| {kind} |", " | ".join(f"{worst(r):.2f} ({median(r):.2f})" for r in ratios), "|"
            )


if __name__ == "__main__":
    main()
