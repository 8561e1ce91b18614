import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Virtual threads, each with a name of its own, all wait for one lock. Needs JDK 21.
 *
 * <p>Arguments: how many.
 */
public class Swarm {
    static final ReentrantLock LOCK = new ReentrantLock();

    static void queueUp(CountDownLatch started, CountDownLatch ended) {
        started.countDown();
        LOCK.lock();
        LOCK.unlock();
        ended.countDown();
    }

    public static void main(String[] args) throws InterruptedException {
        int count = Integer.parseInt(args[0]);
        CountDownLatch started = new CountDownLatch(count);
        CountDownLatch ended = new CountDownLatch(count);
        LOCK.lock();
        for (int i = 0; i < count; i++) {
            Thread.ofVirtual().name("request-handler-" + i).start(() -> queueUp(started, ended));
        }
        started.await();
        LOCK.unlock();
        ended.await();
    }
}
