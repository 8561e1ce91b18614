import java.lang.management.ManagementFactory;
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
