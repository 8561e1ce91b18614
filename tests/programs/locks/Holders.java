import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * For each of three locks, one thread holds it for long and then does as much without it, and two
 * hold it briefly. Prints the nanoseconds waited.
 *
 * <p>Arguments: the milliseconds to run, how the long holder passes its time ("spin" or "sleep"),
 * and the kinds of the holder and of the others ("platform" or "virtual").
 */
public class Holders {
    static final class Ledger {}

    interface Guard {
        void run(Runnable section);
    }

    static final long HOLD_NANOS = 40_000_000;
    static final AtomicLong WAITED = new AtomicLong();
    static boolean spins;
    static volatile boolean isOver;

    static Guard monitor() {
        Ledger ledger = new Ledger();
        return section -> {synchronized (ledger){section.run();
    }
};
}

static Guard guard(Lock lock) {
    return section -> {
        lock.lock();
        try {
            section.run();
        } finally {
            lock.unlock();
        }
    };
}

static void pass() {
    for (long end = System.nanoTime() + HOLD_NANOS, left; (left = end - System.nanoTime()) > 0;) {
        if (!spins) {
            LockSupport.parkNanos(left);
        }
    }
}

static void slow() {
    pass();
}

static void outside() {
    pass();
}

static void hog(Guard guard) {
    guard.run(Holders::slow);
    outside();
}

static void visit(Guard guard) {
    long start = System.nanoTime();
    guard.run(() -> WAITED.addAndGet(System.nanoTime() - start));
    LockSupport.parkNanos(3_000_000);
}

static Thread repeat(ThreadFactory factory, String name, Runnable job) {
    Thread thread = factory.newThread(() -> {
        while (!isOver) {
            job.run();
        }
    });
    thread.setName(name);
    thread.start();
    return thread;
}

static ThreadFactory factory(String kind) throws ReflectiveOperationException {
    if (kind.equals("platform")) {
        return Thread::new;
    }
    Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
    Class<?> type = Class.forName("java.lang.Thread$Builder");
    return (ThreadFactory)type.getMethod("factory").invoke(builder);
}

public static void main(String[] args) throws Exception {
    spins = args[1].equals("spin");
    Guard[] guards = {monitor(), guard(new ReentrantLock()),
                      guard(new ReentrantReadWriteLock().writeLock())};
    List<Thread> threads = new ArrayList<>();
    for (int i = 0; i < guards.length; i++) {
        Guard guard = guards[i];
        threads.add(repeat(factory(args[2]), "hog-" + i, () -> hog(guard)));
        threads.add(repeat(factory(args[3]), "visitor-" + i + "a", () -> visit(guard)));
        threads.add(repeat(factory(args[3]), "visitor-" + i + "b", () -> visit(guard)));
    }
    Thread.sleep(Long.parseLong(args[0]));
    isOver = true;
    for (Thread thread : threads) {
        thread.join();
    }
    System.out.println("waited=" + WAITED);
}
}
