package sampler.otel;

import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.TraceState;
import io.opentelemetry.api.trace.TraceStateBuilder;
import java.util.Map;
import java.util.function.BiConsumer;

/**
 * A span's ids as numbers, with its request's. A span does not know its local root, and the one
 * thing that can be put on every span, even a dropped one, is its trace state. So this stands in
 * for that, with the same entries. It needs no table, and goes when the span does.
 */
final class Mark implements TraceState {
    final TraceState state;
    final long traceHigh;
    final long traceLow;
    final boolean isRequest;
    final boolean wasDropped;
    private final String traceId;
    /** 0 if it began before the agent came. A request's own is set as it starts. */
    long request;
    /** A sampler is not told the span's id, so that is read when it is first needed. */
    private volatile String spanIdText;
    private long spanId;

    /** `parent` is null if it has no mark. */
    Mark(TraceState state, String traceId, Mark parent, boolean isRequest, boolean wasDropped) {
        this.state = state;
        this.traceId = traceId;
        this.isRequest = isRequest;
        this.wasDropped = wasDropped;
        traceHigh = parent != null ? parent.traceHigh : parse(traceId, 0);
        traceLow = parent != null ? parent.traceLow : parse(traceId, 16);
        request = parent != null ? parent.request : 0;
    }

    /** Null if it has none. An application may hand a span's state on to another trace. */
    static Mark of(SpanContext span) {
        TraceState state = span.getTraceState();
        return state instanceof Mark && ((Mark)state).traceId.equals(span.getTraceId())
            ? (Mark)state
            : null;
    }

    static TraceState strip(TraceState state) {
        return state instanceof Mark ? ((Mark)state).state : state;
    }

    /** Reads 16 hexadecimal digits. */
    static long parse(String id, int start) {
        long bits = 0;
        for (int i = start; i < Math.min(start + 16, id.length()); i++) {
            char digit = id.charAt(i);
            bits = bits << 4 | (digit + 9 * (digit >> 6) & 0xf);
        }
        return bits;
    }

    long spanId(SpanContext span) {
        String text = span.getSpanId();
        String known = spanIdText;
        if (text.equals(known)) {
            return spanId;
        }
        long id = parse(text, 0);
        if (known == null) {
            spanId = id;
            spanIdText = text;
        }
        return id;
    }

    @Override
    public String get(String key) {
        return state.get(key);
    }

    @Override
    public int size() {
        return state.size();
    }

    @Override
    public boolean isEmpty() {
        return state.isEmpty();
    }

    @Override
    public void forEach(BiConsumer<String, String> consumer) {
        state.forEach(consumer);
    }

    @Override
    public Map<String, String> asMap() {
        return state.asMap();
    }

    @Override
    public TraceStateBuilder toBuilder() {
        return state.toBuilder();
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof TraceState && state.equals(strip((TraceState)other));
    }

    @Override
    public int hashCode() {
        return state.hashCode();
    }

    @Override
    public String toString() {
        return state.toString();
    }
}
