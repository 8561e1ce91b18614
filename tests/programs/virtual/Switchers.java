import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Virtual threads that do little but get on and off one carrier. Each goes down {@code left} and
 * {@code right} in turn, whose frames are alike, so a stack that is read while it changes shows a
 * mixture or the wrong depth. Needs JDK 21.
 *
 * <p>Arguments: seconds, and "garbage" to keep the collector moving the frames. Prints the
 * milliseconds for which all threads together lived.
 */
public class Switchers {
    static final int THREADS = 12;
    static volatile byte[] garbage;
    static int garbageSize;

    static void leave(int turn) {
        Thread.yield();
        if (turn % 64 == 0) {
            garbage = new byte[garbageSize];
            LockSupport.parkNanos(10_000);
        }
        Thread.yield();
    }

    static int left(int depth, int turn) {
        if (depth == 1) {
            leave(turn);
            return 0;
        }
        return left(depth - 1, turn) + 1;
    }

    static int right(int depth, int turn) {
        if (depth == 1) {
            leave(turn);
            return 0;
        }
        return right(depth - 1, turn) + 1;
    }

    static void alternate(long end) {
        for (int turn = 0; System.nanoTime() < end; turn++) {
            left(40, turn);
            right(70, turn);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        garbageSize = args.length > 1 ? 100_000 : 0;
        List<Thread> threads = new ArrayList<>();
        Thread.startVirtualThread(Thread::yield).join();
        long start = System.nanoTime();
        long end = start + (long)(Double.parseDouble(args[0]) * 1e9);
        for (int i = 0; i < THREADS; i++) {
            threads.add(Thread.startVirtualThread(() -> alternate(end)));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("lived=" + THREADS * (end - start) / 1_000_000);
    }
}
