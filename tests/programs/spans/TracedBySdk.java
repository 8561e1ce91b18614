import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.TraceFlags;
import io.opentelemetry.api.trace.TraceState;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.common.CompletableResultCode;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.data.SpanData;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import io.opentelemetry.sdk.trace.export.SpanExporter;
import io.opentelemetry.sdk.trace.samplers.Sampler;
import java.util.Collection;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import sampler.otel.SamplerOtel;

/**
 * Builds OpenTelemetry's SDK itself, and prints what it exports and propagates. Needs Maven.
 * Arguments: how many requests, and "late" to use the context before the jar is set up.
 */
@SuppressWarnings("try")
public class TracedBySdk implements SpanExporter {
    static Tracer tracer;
    static ExecutorService pool;

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 1) {
            Context.current();
        }
        tracer = SamplerOtel
                     .install(SdkTracerProvider.builder(), Sampler.parentBased(Sampler.alwaysOff()))
                     .addSpanProcessor(SimpleSpanProcessor.create(new TracedBySdk()))
                     .build()
                     .get("test");
        pool = Context.taskWrapping(Pools.of("platform", 2));
        Pools.serve("platform", Integer.parseInt(arguments[0]), TracedBySdk::handle);
        pool.shutdown();
    }

    /** All requests are parts of one trace from upstream, and every other one is sampled. */
    static void handle(int number) {
        SpanContext upstream = SpanContext.createFromRemoteParent(
            "0123456789abcdeffedcba9876543210", "00000000000000aa",
            number % 8 == 0 ? TraceFlags.getSampled() : TraceFlags.getDefault(),
            TraceState.builder().put("vendor", "value").build());
        try (Scope remote = Span.wrap(upstream).makeCurrent()) {
            Truth.burn(0);
            Span request = start(number, "unrouted");
            try (Scope scope = request.makeCurrent()) {
                Span inner = start(number + 1, "inner");
                Scope innerScope = inner.makeCurrent();
                CompletableFuture.runAsync(() -> Truth.work(number + 1), pool).join();
                Map<String, String> headers = new TreeMap<>();
                W3CTraceContextPropagator.getInstance().inject(Context.current(), headers,
                                                               Map::put);
                System.out.println("sent " + inner.isRecording() + " " + headers);
                innerScope.close();
                innerScope.close();
                inner.end();
                try (sampler.Span own = sampler.Sampler.span("own")) {
                    Truth.declare(number + 2, "routed", own.traceId(), own.spanId());
                    Truth.burn(number + 2);
                }
                Truth.work(number);
            }
            request.updateName("routed").end();
        }
    }

    static Span start(int number, String name) {
        Span span = tracer.spanBuilder(name).startSpan();
        SpanContext ids = span.getSpanContext();
        Truth.declare(number, "routed", ids.getTraceId(), ids.getSpanId());
        return span;
    }

    @Override
    public CompletableResultCode export(Collection<SpanData> spans) {
        spans.forEach(span -> System.out.println("exported " + span.getName()));
        return flush();
    }

    @Override
    public CompletableResultCode flush() {
        return CompletableResultCode.ofSuccess();
    }

    @Override
    public CompletableResultCode shutdown() {
        return flush();
    }
}
