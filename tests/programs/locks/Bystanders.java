import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A few virtual threads wait for a lock among many that are idle. Prints the nanoseconds waited.
 * Needs JDK 21.
 *
 * <p>Arguments: how many wait, how many are idle, and for how many milliseconds.
 */
public class Bystanders {
    static final ReentrantLock LOCK = new ReentrantLock();
    static long waited;

    static void queueUp() {
        long start = System.nanoTime();
        LOCK.lock();
        waited += System.nanoTime() - start;
        LOCK.unlock();
    }

    static void hold(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = Integer.parseInt(args[1]); i > 0; i--) {
            Thread.startVirtualThread(LockSupport::park);
        }
        List<Thread> waiters = new ArrayList<>();
        LOCK.lock();
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            waiters.add(Thread.startVirtualThread(Bystanders::queueUp));
        }
        hold(Long.parseLong(args[2]));
        LOCK.unlock();
        for (Thread waiter : waiters) {
            waiter.join();
        }
        System.out.println("waited=" + waited);
    }
}
