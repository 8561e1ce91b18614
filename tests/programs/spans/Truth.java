import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.LockSupport;

/**
 * Work whose stack spells the number of the request that it is for, a frame for each bit, so that
 * every sample can be checked against the ids that the request really had.
 */
public class Truth {
    static final Object LOCK = new Object();
    static final Queue<byte[]> KEPT = new ConcurrentLinkedQueue<>();
    static volatile long sink;

    /** Prints which ids samples of that number must bear. */
    static void declare(int number, String name, String traceId, String spanId) {
        System.out.println("span " + number + " " + name + " " + traceId + " " + spanId);
    }

    /** Something for every event. */
    static void work(int number) {
        spell(number, Truth::everything);
    }

    /** Number 0 is for work that is in no span. */
    static void burn(int number) {
        spell(number, () -> spin(300_000));
    }

    static void spell(int number, Runnable work) {
        if (number == 0) {
            leaf(work);
        } else if (number % 2 == 0) {
            zero(number / 2, work);
        } else {
            one(number / 2, work);
        }
    }

    private static void zero(int rest, Runnable work) {
        spell(rest, work);
    }

    private static void one(int rest, Runnable work) {
        spell(rest, work);
    }

    private static void leaf(Runnable work) {
        work.run();
    }

    private static void everything() {
        spin(1_500_000);
        KEPT.add(new byte[64 << 10]);
        synchronized (LOCK) {
            LockSupport.parkNanos(1_000_000);
        }
        LockSupport.parkNanos(5_000_000);
    }

    static void spin(int rounds) {
        long x = sink;
        for (int i = 0; i < rounds; i++) {
            x = x * 31 + (x >>> 7) + i;
        }
        sink = x;
    }
}
