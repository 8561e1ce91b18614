import java.util.Scanner;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Three threads deadlock over a monitor and two locks, until a line of input ends that. Two others
 * wait for each other with a time limit, and one waits for a holder that sleeps.
 *
 * <p>Arguments: "platform" or "virtual".
 */
public class Deadlock {
    static final class Account {}

    interface Job {
        void run() throws InterruptedException;
    }

    static final CountDownLatch HOLDING = new CountDownLatch(6);
    static ThreadFactory factory = Thread::new;

    static Thread start(String name, Job job) {
        Thread thread = factory.newThread(() -> {
            try {
                job.run();
            } catch (InterruptedException e) {
                return;
            }
        });
        thread.setName(name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void meet() throws InterruptedException {
        HOLDING.countDown();
        HOLDING.await();
    }

    static void holding(ReentrantLock lock, Job job) throws InterruptedException {
        lock.lock();
        try {
            meet();
            job.run();
        } finally {
            lock.unlock();
        }
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("virtual")) {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            Class<?> type = Class.forName("java.lang.Thread$Builder");
            factory = (ThreadFactory)type.getMethod("factory").invoke(builder);
        }
        Account account = new Account();
        ReentrantLock unfair = new ReentrantLock();
        ReentrantLock fair = new ReentrantLock(true);
        Thread ann = start("ann", () -> {
            synchronized (account) {
                meet();
                unfair.lockInterruptibly();
    }
});
start("bob", () -> holding(unfair, fair::lock));
        start("cy", () -> holding(fair, () -> {
                        synchronized (account) {
                            account.notify();
        }
        }));

        ReentrantLock left = new ReentrantLock();
        ReentrantLock right = new ReentrantLock();
        start("patient-1", () -> holding(left, () -> right.tryLock(1, TimeUnit.HOURS)));
        start("patient-2", () -> holding(right, () -> left.tryLock(1, TimeUnit.HOURS)));
        ReentrantLock bed = new ReentrantLock();
        start("sleeper", () -> holding(bed, () -> Thread.sleep(3_600_000)));
        HOLDING.await();
        start("behind", bed::lock);
        System.out.println("ready");
        for (Scanner in = new Scanner(System.in); in.hasNextLine(); in.nextLine()) {
            ann.interrupt();
        }
        }
        }
