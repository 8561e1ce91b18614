package sampler.otel;

import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SpanProcessor;

/** Tells the agent each request's final name and duration, and nothing else of it. */
final class RequestProcessor implements SpanProcessor {
    /**
     * Grafana links a span with this attribute to its profile. It is exported, so it is a choice.
     */
    private final boolean linksToPyroscope = Boolean.getBoolean("sampler.otel.pyroscope");

    @Override
    public void onStart(Context parent, ReadWriteSpan span) {
        Mark mark = Mark.of(span.getSpanContext());
        if (mark != null && mark.isRequest) {
            mark.request = mark.spanId(span.getSpanContext());
            FollowedContext.check();
            if (linksToPyroscope) {
                span.setAttribute("pyroscope.profile.id", span.getSpanContext().getSpanId());
            }
        }
    }

    @Override
    public void onEnd(ReadableSpan span) {
        Mark mark = Mark.of(span.getSpanContext());
        if (mark != null && mark.isRequest) {
            SpanCells.endRequest(mark.traceHigh, mark.traceLow, mark.request,
                                 span.getLatencyNanos(), String.valueOf(span.getName()));
        }
    }

    @Override
    public boolean isStartRequired() {
        return true;
    }

    @Override
    public boolean isEndRequired() {
        return true;
    }
}
