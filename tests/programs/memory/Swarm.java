import java.util.concurrent.CountDownLatch;

/**
 * Virtual threads, each with a name of its own, all wait for one monitor. Needs JDK 21 to
 * compile, and 24 to end.
 *
 * <p>Arguments: how many.
 */
public class Swarm {
    static final Object LOCK = new Object();

    static void queueUp(CountDownLatch started, CountDownLatch ended) {
        started.countDown();
        synchronized (LOCK) {
            ended.countDown();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        int count = Integer.parseInt(args[0]);
        CountDownLatch started = new CountDownLatch(count);
        CountDownLatch ended = new CountDownLatch(count);
        synchronized (LOCK) {
            for (int i = 0; i < count; i++) {
                Thread.ofVirtual()
                    .name("request-handler-" + i)
                    .start(() -> queueUp(started, ended));
            }
            started.await();
        }
        ended.await();
    }
}
