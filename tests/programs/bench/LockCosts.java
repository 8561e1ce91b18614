import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Prints what virtual threads cost: the least nanoseconds for a yield ("yield") or for handing a
 * fair lock over ("handoff"), or the resident KiB with 100,000 parked ("parked"). Needs JDK 21.
 */
public class LockCosts {
    static final int STEPS = 1000;

    static long leastOf(int rounds, Runnable step) {
        long least = Long.MAX_VALUE;
        for (int round = 0; round < rounds; round++) {
            long start = System.nanoTime();
            for (int i = 0; i < STEPS; i++) {
                step.run();
            }
            least = Math.min(least, System.nanoTime() - start);
        }
        return least / STEPS;
    }

    /** The other thread queues while this one yields, so each turn has two hand-offs. */
    static long handOff() {
        ReentrantLock lock = new ReentrantLock(true);
        Runnable turn = () -> {
            lock.lock();
            Thread.yield();
            lock.unlock();
        };
        Thread other = Thread.startVirtualThread(() -> {
            while (!Thread.interrupted()) {
                turn.run();
            }
        });
        long nanos = leastOf(500, turn) / 2;
        other.interrupt();
        return nanos;
    }

    static long residentWithParked() throws Exception {
        CountDownLatch started = new CountDownLatch(100_000);
        List<Thread> threads = new ArrayList<>();
        for (long i = started.getCount(); i > 0; i--) {
            threads.add(Thread.startVirtualThread(() -> {
                started.countDown();
                LockSupport.park();
            }));
        }
        started.await();
        Thread.sleep(500);
        String pages = Files.readString(Path.of("/proc/self/statm")).split(" ")[1];
        return threads.isEmpty() ? 0 : Long.parseLong(pages) * 4;
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("parked")) {
            System.out.println("cost=" + residentWithParked());
            return;
        }
        Thread
            .startVirtualThread(() -> {
                long nanos = args[0].equals("yield") ? leastOf(1000, Thread::yield) : handOff();
                System.out.println("cost=" + nanos);
            })
            .join();
    }
}
