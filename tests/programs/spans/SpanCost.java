import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.SdkTracerProviderBuilder;
import java.lang.management.ManagementFactory;
import java.util.concurrent.ExecutorService;
import sampler.Sampler;
import sampler.Span;
import sampler.otel.SamplerOtel;

/** What spans cost, for tests/bench/spans.py. Needs Maven. */
@SuppressWarnings("try")
public class SpanCost {
    static final int BATCH = 20_000;
    static final com.sun.management.ThreadMXBean THREADS =
        (com.sun.management.ThreadMXBean)ManagementFactory.getThreadMXBean();
    static AutoCloseable escaped;

    interface Step {
        void run() throws Exception;
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("load")) {
            load(Integer.parseInt(arguments[1]));
            return;
        }
        ExecutorService thread = Pools.of(arguments[1], 1);
        thread.submit(() -> measure(step(arguments[0]))).get();
        thread.shutdown();
    }

    /** Two switches, or a whole request. */
    static Step step(String kind) {
        if (kind.equals("request")) {
            return () -> Sampler.span("request").close();
        }
        if (kind.equals("own")) {
            Span span = Sampler.span("request");
            span.leave();
            return () -> span.enter().close();
        }
        SdkTracerProviderBuilder builder = SdkTracerProvider.builder();
        if (kind.equals("otel")) {
            SamplerOtel.install(builder, io.opentelemetry.sdk.trace.samplers.Sampler.alwaysOn());
        }
        Tracer tracer = builder.build().get("bench");
        Context context = Context.root().with(tracer.spanBuilder("request").startSpan());
        return () -> {
            escaped = context.makeCurrent();
            escaped.close();
        };
    }

    /** The best batch, so that other work on the machine does not count. */
    static Void measure(Step step) throws Exception {
        long nanos = Long.MAX_VALUE;
        long bytes = Long.MAX_VALUE;
        for (long end = System.nanoTime() + 1_500_000_000; System.nanoTime() < end;) {
            long allocated = allocatedByAll();
            long start = System.nanoTime();
            for (int i = 0; i < BATCH; i++) {
                step.run();
            }
            nanos = Math.min(nanos, System.nanoTime() - start);
            bytes = Math.min(bytes, allocatedByAll() - allocated);
        }
        System.out.println("picos=" + nanos * 1000 / BATCH + " bytes=" + bytes / BATCH);
        return null;
    }

    static long allocatedByAll() {
        return java.util.Arrays.stream(THREADS.getThreadAllocatedBytes(THREADS.getAllThreadIds()))
            .sum();
    }

    /** 20,000 requests a second of 23 names, on two threads that they keep busy. */
    static void load(int seconds) throws Exception {
        Runnable serve = () -> {
            long start = System.nanoTime();
            for (long i = 1; i <= 10_000L * seconds; i++) {
                try (Span request = Sampler.span("GET /route" + i % 23)) {
                    while (System.nanoTime() < start + i * 100_000) {
                        Truth.spin(100);
                    }
                }
            }
        };
        Thread other = new Thread(serve);
        other.start();
        serve.run();
        other.join();
    }
}
