import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import sampler.Label;
import sampler.Sampler;

/**
 * One virtual thread for each way to wait, named like its method. All wait together, for a second
 * and a half, while the collector moves their frames. Needs JDK 21.
 *
 * <p>Run it with three carriers more than the JDK pins.
 */
@SuppressWarnings("try")
public class Postures {
    static final long MILLIS = 1500;
    static final Object TAKEN = new Object();
    static volatile boolean isOver;

    interface Posture {
        void hold() throws Exception;
    }

    static final class Initialised {
        static {
            nap(MILLIS);
        }
    }

    static void nap(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void sleeps() {
        try (Label label = Sampler.label("tenant", "acme")) {
            nap(MILLIS);
        }
    }

    static void naps() {
        for (int i = 0; i < 3; i++) {
            nap(MILLIS / 3);
        }
    }

    static void parks() {
        while (!isOver) {
            LockSupport.park();
        }
    }

    static void waits() throws InterruptedException {
        Object monitor = new Object();
        synchronized (monitor) {
            monitor.wait(MILLIS);
        }
    }

    static void blocks() {
        synchronized (TAKEN) {
            TAKEN.notifyAll();
        }
    }

    /** No JDK can unmount a thread that is initialising a class. */
    static void pins() {
        new Initialised();
    }

    static Object subtask() {
        Thread.currentThread().setName("subtask");
        nap(MILLIS);
        return null;
    }

    /** By reflection, as the API is a preview and has changed. */
    static void forks() throws Exception {
        Class<?> type = Class.forName("java.util.concurrent.StructuredTaskScope");
        try (AutoCloseable scope =
                 (AutoCloseable)(type.isInterface() ? type.getMethod("open").invoke(null)
                                                    : type.getConstructor().newInstance())) {
            Callable<Object> task = Postures::subtask;
            type.getMethod("fork", Callable.class).invoke(scope, task);
            type.getMethod("join").invoke(scope);
        }
    }

    static Thread start(Thread.Builder builder, String name, Posture posture) {
        return builder.name(name).start(() -> {
            try {
                posture.hold();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
    }

    public static void main(String[] args) throws InterruptedException {
        Sampler.label("warm", "up").close();
        List<Thread> threads = new ArrayList<>();
        synchronized (TAKEN) {
            threads.add(start(Thread.ofVirtual(), "parks", Postures::parks));
            threads.add(start(Thread.ofVirtual(), "sleeps", Postures::sleeps));
            threads.add(start(Thread.ofVirtual(), "naps", Postures::naps));
            threads.add(start(Thread.ofVirtual(), "waits", Postures::waits));
            threads.add(start(Thread.ofVirtual(), "blocks", Postures::blocks));
            threads.add(start(Thread.ofVirtual(), "pins", Postures::pins));
            threads.add(start(Thread.ofVirtual(), "forks", Postures::forks));
            threads.add(start(Thread.ofPlatform(), "owner", Postures::forks));
            nap(MILLIS / 2);
            System.gc();
            nap(MILLIS / 2);
        }
        isOver = true;
        LockSupport.unpark(threads.get(0));
        for (Thread thread : threads) {
            thread.join();
            System.out.println(thread.getName() + "=" + thread.threadId());
        }
    }
}
