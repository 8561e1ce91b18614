import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Uses up CPU time. */
final class Burn {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static volatile long sink;

    private Burn() {}

    /** For platform threads, whose CPU time can be read. */
    static void millis(long millis) {
        long end = THREADS.getCurrentThreadCpuTime() + millis * 1_000_000;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            rounds(100_000);
        }
    }

    /** A round takes a nanosecond or two. */
    static void rounds(int rounds) {
        long value = sink;
        for (int i = 0; i < rounds; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        sink = value;
    }
}
