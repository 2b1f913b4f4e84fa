"""Trace one question, and print its spans as a tree. Needs no key and no collector."""

import asyncio
from collections.abc import Sequence

from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from suffice import Solver
from suffice.errors import BackendUnavailable
from suffice.telemetry import Spans
from suffice.testing import FakeModel

SHOWN = "suffice.stop_reason", "suffice.outcome", "gen_ai.usage.output_tokens", "error.type"


def show(spans: Sequence[ReadableSpan], parent: int | None = None, indent: str = "") -> None:
    for span in sorted(spans, key=lambda span: span.start_time):
        if (span.parent and span.parent.span_id) == parent:
            facts = {name: value for name, value in span.attributes.items() if name in SHOWN}
            print(f"{(span.end_time - span.start_time) / 1e6:4.0f} ms {indent}{span.name} {facts}")
            show(spans, span.context.span_id, indent + "  ")


async def main() -> None:
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    model = FakeModel([BackendUnavailable("Overloaded."), *["The answer is 7."] * 20], delay=0.05)
    solver = Solver(model, strategies="step_back", on_result=Spans(model, provider=provider))
    with provider.get_tracer("example").start_as_current_span("my request"):
        await solver.solve("What is 3 + 4?")
    show(exporter.get_finished_spans())


if __name__ == "__main__":
    asyncio.run(main())
