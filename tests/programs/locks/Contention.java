import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Threads take turns at three locks, and print the nanoseconds that they waited for each. Others
 * wait for things that are no locks.
 *
 * <p>Arguments: the microseconds for which a lock is held, the turns for each thread, and "virtual"
 * for virtual threads.
 */
public class Contention {
    static final class Ledger {}

    static final Ledger LEDGER = new Ledger();
    static final Lock REENTRANT = new ReentrantLock(true);
    static final Lock WRITE = new ReentrantReadWriteLock(true).writeLock();
    static final AtomicLong MONITOR_NANOS = new AtomicLong();
    static final AtomicLong REENTRANT_NANOS = new AtomicLong();
    static final AtomicLong WRITE_NANOS = new AtomicLong();
    static long holdNanos;

    static void hold(AtomicLong waited, long since) {
        waited.addAndGet(System.nanoTime() - since);
        LockSupport.parkNanos(holdNanos);
    }

    static void monitor() {
        long start = System.nanoTime();
        synchronized (LEDGER) {
            hold(MONITOR_NANOS, start);
        }
    }

    static void take(Lock lock, AtomicLong waited) {
        long start = System.nanoTime();
        lock.lock();
        try {
            hold(waited, start);
        } finally {
            lock.unlock();
        }
    }

    static void reentrant() {
        take(REENTRANT, REENTRANT_NANOS);
    }

    static void write() {
        take(WRITE, WRITE_NANOS);
    }

    static ThreadFactory virtualThreads() throws ReflectiveOperationException {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Class<?> type = Class.forName("java.lang.Thread$Builder");
        return (ThreadFactory)type.getMethod("factory").invoke(builder);
    }

    public static void main(String[] args) throws Exception {
        holdNanos = Long.parseLong(args[0]) * 1000;
        int turns = Integer.parseInt(args[1]);
        ThreadFactory factory = args.length > 2 ? virtualThreads() : Thread::new;
        ExecutorService idlePool = Executors.newFixedThreadPool(1);
        idlePool.submit(() -> {}).get();

        List<Runnable> jobs = new ArrayList<>();
        jobs.add(Contention::reentrant);
        jobs.add(Contention::write);
        if (args.length <= 2 || Boolean.getBoolean("monitorsUnmount")) {
            jobs.add(Contention::monitor);
        }
        int threadsEach = 4;
        CountDownLatch done = new CountDownLatch(jobs.size() * threadsEach);
        for (int i = 0; i < jobs.size() * threadsEach; i++) {
            Runnable job = jobs.get(i % jobs.size());
            Runnable work = () -> {
                for (int turn = 0; turn < turns; turn++) {
                    job.run();
                }
                done.countDown();
            };
            factory.newThread(work).start();
        }
        done.await();
        idlePool.shutdown();
        System.out.println("monitor=" + MONITOR_NANOS + " reentrant=" + REENTRANT_NANOS +
                           " write=" + WRITE_NANOS);
    }
}
