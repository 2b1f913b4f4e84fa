"""Counters in Prometheus's text format. No label's value ever comes from a caller."""

from collections import defaultdict

from suffice.result import Result

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_BUCKETS = ("0.1", "0.5", "1", "2.5", "5", "10", "30", "60", "120", "300", "+Inf")
_FAMILIES = {
    "requests_total": ("counter", "Completion requests by status; 499 is a caller that left."),
    "requests_in_flight": ("gauge", "Completion requests queued or under way."),
    "request_seconds": ("histogram", "Time from a request to its reply."),
    "replies_total": ("counter", "Replies by the reason that sampling stopped."),
    "samples_total": ("counter", "Samples drawn."),
    "upstream_calls_total": ("counter", "Calls to the upstream, retries included."),
    "tokens_total": ("counter", "Upstream tokens, failed and abandoned requests included."),
    "usd_total": ("counter", "Dollars spent on models whose price is known."),
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

_Series = tuple[str, tuple[tuple[str, str], ...]]


class Metrics:
    def __init__(self) -> None:
        self._values: dict[str, dict[_Series, float]] = {
            family: defaultdict(float) for family in _FAMILIES
        }

    def add(self, family: str, amount: float = 1, suffix: str = "", **labels: str) -> None:
        self._values[family][suffix, tuple(labels.items())] += amount

    def replied(self, model: str, stop_reason: str, seconds: float) -> None:
        self.add("replies_total", model=model, stop_reason=stop_reason)
        for bound in _BUCKETS:
            self.add("request_seconds", seconds <= float(bound), "_bucket", model=model, le=bound)
        self.add("request_seconds", seconds, "_sum", model=model)
        self.add("request_seconds", 1, "_count", model=model)

    def spent(self, model: str, result: Result) -> None:
        usage = result.usage
        self.add("samples_total", usage.samples, model=model)
        self.add("upstream_calls_total", usage.calls, model=model)
        self.add("tokens_total", usage.prompt_tokens, model=model, type="prompt")
        self.add("tokens_total", usage.completion_tokens, model=model, type="completion")
        if usage.usd is not None:
            self.add("usd_total", usage.usd, model=model)

    def text(self, in_flight: int) -> str:
        self._values["requests_in_flight"]["", ()] = in_flight
        lines = []
        for family, (kind, meaning) in _FAMILIES.items():
            lines += [f"# HELP suffice_{family} {meaning}", f"# TYPE suffice_{family} {kind}"]
            for (suffix, labels), value in self._values[family].items():
                pairs = ",".join(f'{name}="{text.translate(_ESCAPES)}"' for name, text in labels)
                lines.append(f"suffice_{family}{suffix}{f'{{{pairs}}}' if pairs else ''} {value}")
        return "\n".join(lines) + "\n"
