import java.util.ArrayList;
import java.util.List;

/**
 * Virtual threads that yield under 61 {@code layer} frames, which then stay frozen in the heap
 * while {@code burn} runs. Needs JDK 21.
 *
 * <p>Arguments: CPU seconds, and "garbage" to keep the collector moving the frozen frames.
 */
public class Virtual {
    static final int THREADS = 16;
    static final int DEPTH = 60;
    static volatile long sink;
    static volatile byte[] garbage;
    static int garbageSize;

    static void burn() {
        long value = sink;
        for (int i = 0; i < 200_000; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        sink = value;
    }

    static void work(long end) {
        while (System.nanoTime() < end) {
            Thread.yield();
            burn();
            garbage = new byte[garbageSize];
        }
    }

    static int layer(int depth, long end) {
        if (depth == 0) {
            work(end);
            return 0;
        }
        return layer(depth - 1, end) + 1;
    }

    static void request(CpuBudget budget) {
        for (int warmUp = 0; warmUp < 2000; warmUp++) {
            layer(DEPTH, Long.MIN_VALUE);
        }
        while (budget.remains()) {
            layer(DEPTH, System.nanoTime() + 50_000_000L);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        CpuBudget budget = CpuBudget.ofProcess(args[0]);
        garbageSize = args.length > 1 && args[1].equals("garbage") ? 100_000 : 0;
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            threads.add(Thread.ofVirtual().name("request-" + i).start(() -> request(budget)));
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
