import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import sampler.Recording;
import sampler.Sampler;

/**
 * Runs an empty profile without live, and then two with all the given options. Two waits begin in
 * the first and end between the two; their threads then wait again in the second, and the program
 * prints for how long.
 */
public class Sessions {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final List<Object> KEPT = new ArrayList<>();
    static volatile int round;

    static void enter() {
        synchronized (MONITOR) {
            MONITOR.hashCode();
        }
    }

    static void lock() {
        LOCK.lock();
        LOCK.unlock();
    }

    static void pause(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    static Thread waiter(Runnable wait) {
        Thread thread = new Thread(() -> {
            for (int next = 1; next <= 2; next++) {
                while (round < next) {
                    pause(1);
                }
                wait.run();
            }
        });
        thread.start();
        return thread;
    }

    static void hold(Thread entering, Runnable meanwhile) {
        synchronized (MONITOR) {
            LOCK.lock();
            round++;
            while (entering.getState() != Thread.State.BLOCKED || !LOCK.hasQueuedThreads()) {
                pause(1);
            }
            meanwhile.run();
            LOCK.unlock();
        }
    }

    static void keep() {
        for (int i = 0; i < 20_000; i++) {
            KEPT.add(new long[126]);
        }
    }

    public static void main(String[] args) throws Exception {
        Sampler.start("file=empty-%e.txt," + args[0].replace(",live", "")).stop();
        Recording first = Sampler.start("file=first-%e.txt," + args[0]);
        Thread entering = waiter(Sessions::enter), locking = waiter(Sessions::lock);
        keep();
        hold(entering, first::stop);
        KEPT.clear();
        pause(300);

        Thread late = new Thread(() -> {
            while (round < 2) {
                pause(1);
            }
            Burn.millis(100);
        });
        late.start();
        Recording second = Sampler.start("file=second-%e.txt," + args[0]);
        late.setName("renamed");
        keep();
        long start = System.nanoTime();
        hold(entering, () -> pause(500));
        entering.join();
        locking.join();
        System.out.println("waited=" + (System.nanoTime() - start));
        late.join();
        System.gc();
        second.stop();
        System.out.println("kept=" + KEPT.size() * 1024);
    }
}
