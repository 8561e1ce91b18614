import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/**
 * Virtual threads that wait in known ways, and time themselves. Needs JDK 21.
 *
 * <p>Arguments: seconds; how many threads; and "garbage" to keep the collector moving their frames.
 * Prints the milliseconds that all threads together spent in each method.
 */
public class Waiters {
    static final int DEPTH = 20;
    static final Map<String, LongAdder> SPENT = new ConcurrentHashMap<>();
    static final CountDownLatch END = new CountDownLatch(1);
    static final ThreadFactory FACTORY = Thread.ofVirtual().name("waiter-", 0).factory();
    static volatile byte[] garbage;

    interface Wait {
        void run() throws InterruptedException;
    }

    static void brief() throws InterruptedException {
        Thread.sleep(1);
    }

    static void medium() throws InterruptedException {
        Thread.sleep(300);
    }

    static void endless() throws InterruptedException {
        END.await();
    }

    static void request() throws InterruptedException {
        Thread.sleep(20);
    }

    static int layer(int depth, Wait wait) throws InterruptedException {
        if (depth == 0) {
            wait.run();
            return 0;
        }
        return layer(depth - 1, wait) + 1;
    }

    static Runnable timed(String name, Wait wait, boolean repeats) {
        LongAdder spent = SPENT.computeIfAbsent(name, key -> new LongAdder());
        return () -> {
            long start = System.nanoTime();
            try {
                do {
                    layer(DEPTH, wait);
                } while (repeats && END.getCount() > 0);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
            spent.add(System.nanoTime() - start);
        };
    }

    public static void main(String[] args) throws InterruptedException {
        int count = Integer.parseInt(args[1]);
        int garbageSize = args.length > 2 ? 1_000_000 : 0;
        List<Thread> threads = new ArrayList<>();
        try (ExecutorService perTask = Executors.newThreadPerTaskExecutor(FACTORY);
             ExecutorService pool = Executors.newFixedThreadPool(10, FACTORY)) {
            for (int i = 0; i < 10; i++) {
                pool.execute(timed("brief", Waiters::brief, true));
            }
            for (int i = 0; i < Math.min(count / 5, 500); i++) {
                perTask.execute(timed("medium", Waiters::medium, true));
            }
            Runnable endless = timed("endless", Waiters::endless, false);
            for (int i = 0; i < count - count / 5; i++) {
                threads.add(FACTORY.newThread(endless));
                threads.get(i).start();
            }
            System.out.println("started");
            Runnable request = timed("request", Waiters::request, false);
            long end = System.nanoTime() + (long)(Double.parseDouble(args[0]) * 1e9);
            while (System.nanoTime() < end) {
                perTask.execute(request);
                garbage = new byte[garbageSize / 4];
                LockSupport.parkNanos(1_000_000);
            }
            END.countDown();
            pool.shutdown();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        SPENT.forEach((name, spent) -> System.out.println(name + "=" + spent.sum() / 1_000_000));
    }
}
