import java.lang.management.ManagementFactory;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import sampler.Sampler;
import sampler.Span;

/** The edges of Sampler.span. The first argument picks one. */
@SuppressWarnings("try")
public class SpanEdges {
    public static void main(String[] arguments) throws Exception {
        Object[] rest = {arguments.length > 1 ? Integer.parseInt(arguments[1]) : 0};
        SpanEdges.class.getDeclaredMethod(arguments[0], int.class).invoke(null, rest);
    }

    static Span declared(int number, String name) {
        Span span = Sampler.span(name);
        Truth.declare(number, name, span.traceId(), span.spanId());
        return span;
    }

    /** Does nothing but switch, so most samples interrupt a switch. */
    static void switching(int millis) {
        Span first = declared(1, "first");
        first.leave();
        Span second = declared(2, "second");
        second.leave();
        com.sun.management.ThreadMXBean threads =
            (com.sun.management.ThreadMXBean)ManagementFactory.getThreadMXBean();
        @SuppressWarnings("deprecation") long id = Thread.currentThread().getId();
        long before = threads.getThreadAllocatedBytes(id);
        long switches = 0;
        for (; threads.getCurrentThreadCpuTime() < millis * 1_000_000L; switches += 40_000) {
            for (int i = 0; i < 10_000; i++) {
                try (Span.Scope outer = first.enter()) {
                    second.enter().close();
                }
            }
        }
        long bytes = threads.getThreadAllocatedBytes(id) - before;
        System.out.println("switches=" + switches + " bytes=" + bytes);
        first.close();
        second.close();
    }

    /** Every fourth request has a name of its own. Five of the rest are slow. */
    static void flood(int count) {
        for (int i = 0; i < count; i++) {
            try (Span request = Sampler.span(i % 4 == 3 ? "GET /user/" + i : "GET /cart")) {
                if (i % (count / 5) == 0) {
                    System.out.println("slow " + request.traceId());
                    sleep(300);
                }
            }
            if (i % 1000 == 0) {
                sleep(5);
            }
        }
        for (int i = 0; i < 10; i++) {
            Sampler.span("late;\n\u00e9").close();
        }
    }

    /** One request works before a window's end and ends after it. Another ends before it works. */
    static void acrossWindows(int unused) {
        Span early = Sampler.span("same");
        early.close();
        Truth.declare(1, "same", early.traceId(), early.spanId());
        try (Span request = declared(2, "long")) {
            Truth.spell(2, () -> Truth.spin(50_000_000));
            Truth.spell(2, () -> Truth.KEPT.add(new byte[8 << 20]));
            request.leave();
            for (int i = 0; i < 10; i++) {
                try (Span slower = Sampler.span("same")) {
                    sleep(20);
                }
            }
            Sampler.dump();
        }
        Sampler.dump();
        early.wrap(() -> Truth.spell(1, () -> Truth.spin(50_000_000))).run();
        System.gc();
    }

    /** Virtual threads wait in spans all at once, and then as many end without closing theirs. */
    static void crowd(int count) throws Exception {
        ExecutorService threads = Pools.of("virtual", 0);
        CountDownLatch waiting = new CountDownLatch(count);
        CountDownLatch go = new CountDownLatch(1);
        for (int i = 0; i < count; i++) {
            int number = i % 100 == 0 ? i + 1 : 0;
            threads.submit(() -> {
                try (Span request =
                         number > 0 ? declared(number, "crowd") : Sampler.span("crowd")) {
                    waiting.countDown();
                    go.await();
                    if (number > 0) {
                        Truth.burn(number);
                    }
                }
                return null;
            });
        }
        waiting.await();
        go.countDown();
        for (int i = 0; i < count; i++) {
            threads.submit(() -> Sampler.span("abandoned"));
            if (i % 100 == 0) {
                threads.submit(() -> Truth.burn(0)).get();
            }
        }
        threads.shutdown();
        threads.awaitTermination(1, TimeUnit.MINUTES);
    }

    static void untilInput(int unused) throws Exception {
        System.out.println("started " + Sampler.span(null).traceId());
        for (int number = 1; System.in.available() == 0; number++) {
            try (Span request = declared(number, "request")) {
                Truth.work(number);
                Truth.KEPT.clear();
            }
        }
    }

    static void sleep(long millis) {
        for (long end = System.nanoTime() + millis * 1_000_000; System.nanoTime() < end;) {
            LockSupport.parkNanos(end - System.nanoTime());
        }
    }
}
