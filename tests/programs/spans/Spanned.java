import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import sampler.Sampler;
import sampler.Span;

/** Requests that Sampler.span marks. Arguments: platform or virtual, and how many. */
@SuppressWarnings("try")
public class Spanned {
    static ExecutorService pool;

    public static void main(String[] arguments) throws Exception {
        pool = Pools.of(arguments[0], 2);
        Pools.serve(arguments[0], Integer.parseInt(arguments[1]), number -> {
            if (number % 8 == 0) {
                blocking(number);
            } else {
                handedOver(number);
            }
        });
        pool.shutdown();
    }

    static void blocking(int number) {
        try (Span request = Sampler.span("unrouted")) {
            Truth.declare(number, "blocking", request.traceId(), request.spanId());
            try (Span inner = Sampler.span("inner")) {
                Truth.declare(number + 1, "blocking", request.traceId(), inner.spanId());
                Runnable task = inner.wrap(() -> Truth.work(number + 1));
                CompletableFuture.runAsync(task, pool)
                    .thenRunAsync(() -> Truth.burn(0), pool)
                    .join();
            }
            Truth.work(number);
            request.rename("blocking");
        }
    }

    /** Another thread ends it, and only every other time has this one left it by then. */
    static void handedOver(int number) {
        Span request = Sampler.span("handed-over");
        Truth.declare(number, "handed-over", request.traceId(), request.spanId());
        Truth.work(number);
        if (number % 16 == 4) {
            request.leave();
            Truth.burn(0);
        }
        Runnable rest = () -> {
            try (Span.Scope stay = request.enter()) {
                Truth.work(number);
            }
            request.close();
            request.close();
        };
        CompletableFuture.runAsync(rest, pool).join();
    }
}
