"""A verdict as a span under its tool's. Needs `pip install "didso[otel]" opentelemetry-sdk`."""

import tempfile

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import didso
from didso.integrations.otel import telemetry

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
trace.set_tracer_provider(provider)

verifier = didso.Verifier(on_verdict=telemetry())


@verifier.verified("file {path} contains DONE")
def write_report(path: str) -> str:
    return "Written."


# Your framework's instrumentation opens this span.
tool_span = trace.get_tracer("agent").start_as_current_span("execute_tool write_report")
with tempfile.TemporaryDirectory() as folder, tool_span:
    write_report(f"{folder}/report.txt")
