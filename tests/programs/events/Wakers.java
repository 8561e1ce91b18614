import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Many threads each take a short nap and a long one in every second. Prints for how many
 * nanoseconds in all. It is "ready" once all have started.
 *
 * <p>Arguments: the number of threads, and seconds.
 */
public class Wakers {
    static final AtomicLong SHORT_NAPS = new AtomicLong();
    static final AtomicLong LONG_NAPS = new AtomicLong();
    static volatile boolean isOver;

    static void nap(long millis, AtomicLong total) {
        long start = System.nanoTime();
        LockSupport.parkNanos(millis * 1_000_000);
        total.addAndGet(System.nanoTime() - start);
    }

    static void shortNap() {
        nap(150, SHORT_NAPS);
    }

    static void longNap() {
        nap(850, LONG_NAPS);
    }

    static void live(int number) {
        LockSupport.parkNanos(number * 617L % 1000 * 1_000_000);
        while (!isOver) {
            shortNap();
            longNap();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        for (int i = 0; i < threads.length; i++) {
            int number = i;
            threads[i] = new Thread(null, () -> live(number), "waker", 256 << 10);
            threads[i].start();
        }
        System.out.println("ready");
        Thread.sleep(Integer.parseInt(args[1]) * 1000L);
        isOver = true;
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("shortNap=" + SHORT_NAPS);
        System.out.println("longNap=" + LONG_NAPS);
    }
}
