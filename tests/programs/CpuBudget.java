import java.lang.management.ManagementFactory;
import java.util.function.LongSupplier;

/** Ends a loop after some CPU time, so that a busy machine does not leave a test few samples. */
final class CpuBudget {
    private final LongSupplier cpuClock;
    private final long cpuEnd;
    private volatile long nextCheck = System.nanoTime();

    private CpuBudget(LongSupplier cpuClock, String seconds) {
        this.cpuClock = cpuClock;
        this.cpuEnd = cpuClock.getAsLong() + (long)(Double.parseDouble(seconds) * 1e9);
    }

    /** Counts the time of the calling thread, which alone may use the result. */
    static CpuBudget ofThread(String seconds) {
        return new CpuBudget(ManagementFactory.getThreadMXBean()::getCurrentThreadCpuTime, seconds);
    }

    static CpuBudget ofProcess(String seconds) {
        com.sun.management.OperatingSystemMXBean system =
            (com.sun.management.OperatingSystemMXBean)ManagementFactory.getOperatingSystemMXBean();
        return new CpuBudget(system::getProcessCpuTime, seconds);
    }

    /** Reads the CPU clock rarely, because each reading is a system call. */
    boolean remains() {
        long now = System.nanoTime();
        if (now - nextCheck < 0) {
            return true;
        }
        long left = cpuEnd - cpuClock.getAsLong();
        nextCheck = now + Math.min(left, 50_000_000L);
        return left > 0;
    }
}
