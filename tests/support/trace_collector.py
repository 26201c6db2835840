"""A collector of OpenTelemetry's spans."""

import contextlib

from podwright.app.trace_export import EXPORT
from podwright.rpc.server import serving


def attributes(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


@contextlib.asynccontextmanager
async def collecting(socket):
    """Gives the list of the spans that have come."""
    spans = []

    async def export(request):
        for batch in request.resource_spans:
            assert attributes(batch.resource)["service.name"] == "kubelet"
            spans.extend(span for scope in batch.scope_spans for span in scope.spans)
        return EXPORT.reply()

    async with serving(socket, {EXPORT: export}):
        yield spans
