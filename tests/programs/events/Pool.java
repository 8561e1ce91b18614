import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * A pool of 200 threads serves requests that each wait 300 ms. Prints when each wait began and how
 * long it took, in microseconds.
 *
 * <p>Arguments: requests a second, and seconds.
 */
public class Pool {
    static final StringBuffer WAITS = new StringBuffer();

    static void query() {
        try {
            Thread.sleep(300);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    static void serve() {
        long start = System.currentTimeMillis();
        query();
        long length = System.currentTimeMillis() - start;
        synchronized (WAITS) {
            WAITS.append("wait ").append(Thread.currentThread().getName()).append(' ');
            WAITS.append(start * 1000).append(' ').append(length * 1000).append('\n');
        }
    }

    public static void main(String[] args) throws InterruptedException {
        int rate = Integer.parseInt(args[0]);
        ExecutorService pool = Executors.newFixedThreadPool(200);
        System.out.println("ready");
        long start = System.nanoTime();
        for (long i = 0; i < rate * Integer.parseInt(args[1]); i++) {
            LockSupport.parkNanos(start + i * 1_000_000_000 / rate - System.nanoTime());
            pool.execute(Pool::serve);
        }
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
        System.out.print(WAITS);
    }
}
