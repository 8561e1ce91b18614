import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends CPU 60/30/10 in three methods, and prints the nanoseconds that each took.
 *
 * <p>Arguments: CPU seconds.
 */
public class Split {
    static volatile long sink;

    static long mix(long value, int rounds) {
        for (int i = 0; i < rounds; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        return value;
    }

    static void sixty() {
        sink = mix(sink, 600_000);
    }

    static void thirty() {
        sink = mix(sink, 300_000);
    }

    static void ten() {
        sink = mix(sink, 100_000);
    }

    public static void main(String[] args) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        long sixty = 0, thirty = 0, ten = 0;
        while (budget.remains()) {
            long start = threads.getCurrentThreadCpuTime();
            sixty();
            long afterSixty = threads.getCurrentThreadCpuTime();
            thirty();
            long afterThirty = threads.getCurrentThreadCpuTime();
            ten();
            ten += threads.getCurrentThreadCpuTime() - afterThirty;
            thirty += afterThirty - afterSixty;
            sixty += afterSixty - start;
        }
        System.out.println("sixty=" + sixty + " thirty=" + thirty + " ten=" + ten);
    }
}
