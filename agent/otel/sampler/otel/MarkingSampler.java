package sampler.otel;

import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.TraceState;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.common.CompletableResultCode;
import io.opentelemetry.sdk.trace.data.LinkData;
import io.opentelemetry.sdk.trace.samplers.Sampler;
import io.opentelemetry.sdk.trace.samplers.SamplingDecision;
import io.opentelemetry.sdk.trace.samplers.SamplingResult;
import java.util.List;

/**
 * Gives every span a {@link Mark}. A dropped span has neither a name nor an end, so a request that
 * the application's sampler drops is recorded after all, but still not sampled: it is not exported,
 * and other services see the same flags. The spans within it stay dropped.
 */
final class MarkingSampler implements Sampler {
    private final Sampler sampler;

    MarkingSampler(Sampler sampler) {
        this.sampler = sampler;
    }

    @Override
    public SamplingResult shouldSample(Context context, String traceId, String name, SpanKind kind,
                                       Attributes attributes, List<LinkData> links) {
        SamplingResult result =
            sampler.shouldSample(context, traceId, name, kind, attributes, links);
        if (!SpanCells.tryOpen()) {
            return result;
        }
        SpanContext parent = Span.fromContext(context).getSpanContext();
        boolean isLocal = parent.isValid() && !parent.isRemote();
        Mark parentMark = isLocal ? Mark.of(parent) : null;
        // An application that carries ids by hand may not say that they are remote.
        boolean isRequest = !isLocal || (parentMark == null &&
                                         (kind == SpanKind.SERVER || kind == SpanKind.CONSUMER));
        return new Marking(result, traceId, parentMark, isRequest);
    }

    @Override
    public String getDescription() {
        return sampler.getDescription();
    }

    @Override
    public CompletableResultCode shutdown() {
        return sampler.shutdown();
    }

    @Override
    public String toString() {
        return sampler.toString();
    }

    private static final class Marking implements SamplingResult {
        private final SamplingResult result;
        private final String traceId;
        private final Mark parent;
        private final boolean isRequest;

        Marking(SamplingResult result, String traceId, Mark parent, boolean isRequest) {
            this.result = result;
            this.traceId = traceId;
            this.parent = parent;
            this.isRequest = isRequest;
        }

        private boolean wasDropped() {
            return result.getDecision() == SamplingDecision.DROP;
        }

        @Override
        public SamplingDecision getDecision() {
            return isRequest && wasDropped() ? SamplingDecision.RECORD_ONLY : result.getDecision();
        }

        @Override
        public Attributes getAttributes() {
            return result.getAttributes();
        }

        @Override
        public TraceState getUpdatedTraceState(TraceState parentState) {
            TraceState state = Mark.strip(result.getUpdatedTraceState(Mark.strip(parentState)));
            return new Mark(state, traceId, parent, isRequest, wasDropped());
        }
    }
}
