import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Scenarios about threads that overflow their stacks, come and go, or are virtual. */
final class ThreadTrouble {
    static final long SMALLEST_STACK = 1; // the JVM raises it to its minimum
    /** Half of what the JVM keeps free for native code. */
    static final int C_STACK_KIB = Integer.getInteger("sun.arch.data.model", 64) == 32 ? 8 : 40;
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final AtomicInteger VISITS = new AtomicInteger();
    static volatile Object sink;

    /** The deepest frame that has room for it allocates, takes a lock and calls C. */
    static int recurse() {
        try {
            return recurse();
        } catch (StackOverflowError expected) {
            synchronized (MONITOR) {
                sink = new byte[40_000];
                return Hostile.useStack(C_STACK_KIB);
            }
        }
    }

    static int overflowOften() {
        int sum = 0;
        for (int i = 0; i < 20; i++) {
            sum += recurse();
        }
        return sum;
    }

    static int overflowSmallestStack() throws Exception {
        FutureTask<Integer> task = new FutureTask<>(ThreadTrouble::overflowOften);
        new Thread(null, task, "cramped", SMALLEST_STACK).start();
        return task.get();
    }

    static Object overflow() throws Exception {
        Hostile.useStack(0); // links it while there is room
        return Stress.inParallel(ThreadTrouble::overflowSmallestStack,
                                 ThreadTrouble::overflowSmallestStack);
    }

    /** Also called from C, by threads that have just attached. */
    static void visit() throws Exception {
        Thread.currentThread().setName("visitor " + VISITS.incrementAndGet() % 8);
        sink = Stress.labelled("visit", () -> new byte[20_000]);
    }

    static int startBriefThreads() throws Exception {
        for (int i = 0; i < 20; i++) {
            Stress.inParallel(() -> {
                visit();
                return 0;
            });
        }
        return 0;
    }

    static Object churn() throws Exception {
        VISITS.set(0);
        Stress.inParallel(ThreadTrouble::startBriefThreads, ThreadTrouble::startBriefThreads,
                          () -> Hostile.attachThreads(ThreadTrouble.class, 10));
        return VISITS.get();
    }

    static long parkOnTheWay(int depth) {
        if (depth % 16 == 0) {
            Thread.yield();
            sink = new byte[2000];
        }
        if (depth == 0) {
            synchronized (MONITOR) {
                LockSupport.parkNanos(1000);
            }
            return 0;
        }
        if (depth == 190) {
            LOCK.lock();
            try {
                LockSupport.parkNanos(100_000);
            } finally {
                LOCK.unlock();
            }
        }
        long sum = parkOnTheWay(depth - 1);
        if (depth % 24 == 0) {
            Thread.yield();
        }
        return sum + depth;
    }

    static Object parkVirtualThreads() throws Exception {
        ExecutorService executor =
            (ExecutorService)Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                .invoke(null);
        List<Future<Object>> results = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            int depth = i;
            results.add(executor.submit(() -> Stress.labelled("park", () -> parkOnTheWay(depth))));
        }
        long sum = 0;
        for (Future<Object> result : results) {
            sum += (Long)result.get();
        }
        executor.shutdown();
        return sum;
    }
}
