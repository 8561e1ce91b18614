package sampler.otel;

import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SdkTracerProviderBuilder;
import io.opentelemetry.sdk.trace.samplers.Sampler;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Ties the profiler's samples to OpenTelemetry's spans, for an application that builds the SDK
 * itself. OpenTelemetry's Java agent and its autoconfiguration need no call.
 */
public final class SamplerOtel {
    private static final AtomicBoolean IS_FOLLOWING = new AtomicBoolean();

    private SamplerOtel() {}

    /**
     * Call this in place of {@code setSampler}, before any use of OpenTelemetry's context.
     *
     * <pre>{@code
     * SdkTracerProvider provider =
     *     SamplerOtel.install(SdkTracerProvider.builder(), Sampler.traceIdRatioBased(0.01))
     *         .addSpanProcessor(exporting)
     *         .build();
     * }</pre>
     *
     * @param builder the tracer provider to be
     * @param sampler what decides which traces are exported, as before
     * @return the builder
     */
    public static SdkTracerProviderBuilder install(SdkTracerProviderBuilder builder,
                                                   Sampler sampler) {
        followContext();
        return builder.setSampler(new MarkingSampler(sampler))
            .addSpanProcessor(new RequestProcessor());
    }

    /**
     * For a span processor that acts on spans that are not sampled, as the SDK's own do not unless
     * they are told to.
     *
     * @param span any span
     * @return whether the sampler dropped it, so that it is recorded only for its name and its end
     */
    public static boolean wasDropped(ReadableSpan span) {
        Mark mark = Mark.of(span.getSpanContext());
        return mark != null && mark.wasDropped;
    }

    static void followContext() {
        if (IS_FOLLOWING.compareAndSet(false, true)) {
            ContextStorage.addWrapper(FollowedContext::wrap);
        }
    }
}
