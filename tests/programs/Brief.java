import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends half its CPU in threads that live about 1 ms and half in the main thread, and prints the
 * nanoseconds of each half.
 *
 * <p>Arguments: CPU seconds.
 */
public class Brief {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;
    static volatile long briefNanos;
    static long lastingNanos;

    static long timedWork() {
        long start = THREADS.getCurrentThreadCpuTime();
        long value = sink;
        for (int i = 0; i < 500_000; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        sink = value;
        return THREADS.getCurrentThreadCpuTime() - start;
    }

    static void brief() {
        briefNanos += timedWork();
    }

    static void lasting() {
        lastingNanos += timedWork();
    }

    public static void main(String[] args) throws InterruptedException {
        double budgetNanos = Double.parseDouble(args[0]) * 1e9;
        while (briefNanos + lastingNanos < budgetNanos) {
            Thread thread = new Thread(Brief::brief);
            thread.start();
            thread.join();
            lasting();
        }
        System.out.println("brief=" + briefNanos + " lasting=" + lastingNanos);
    }
}
