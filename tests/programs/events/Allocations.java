import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

/**
 * Allocates small, middling and huge garbage, keeps some objects, and prints the bytes of each.
 *
 * <p>Arguments: "wait" to collect and then wait for standard input before ending.
 */
public class Allocations {
    static final com.sun.management.ThreadMXBean THREADS =
        (com.sun.management.ThreadMXBean)ManagementFactory.getThreadMXBean();
    static final List<Object> KEPT = new ArrayList<>(100_000);
    static volatile Object sink;

    static final class Small { long value; }

    static void small() {
        for (int i = 0; i < 8_000_000; i++) {
            sink = new Small();
        }
    }

    static void middling() {
        for (int i = 0; i < 5000; i++) {
            sink = new int[10_000];
        }
    }

    static void huge() {
        for (int i = 0; i < 40; i++) {
            sink = new byte[5_000_000];
        }
    }

    static void kept() {
        for (int i = 0; i < 100_000; i++) {
            KEPT.add(new long[100]);
        }
    }

    @SuppressWarnings("deprecation") // threadId() is not in Java 8
    static void measure(String name, Runnable work) {
        long id = Thread.currentThread().getId();
        long before = THREADS.getThreadAllocatedBytes(id);
        work.run();
        long bytes = THREADS.getThreadAllocatedBytes(id) - before;
        System.out.println(name + "=" + bytes);
    }

    public static void main(String[] args) throws Exception {
        measure("huge", Allocations::huge);
        measure("middling", Allocations::middling);
        measure("small", Allocations::small);
        measure("kept", Allocations::kept);
        sink = null;
        if (args.length > 0) {
            System.gc();
            System.out.println("collected");
            System.in.read();
        }
    }
}
