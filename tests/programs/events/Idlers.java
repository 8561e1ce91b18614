import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;

/** Threads wait for a second, each in its own way, and print how many nanoseconds that took. */
public class Idlers {
    static final int MILLIS = 1000;
    static final Object MONITOR = new Object();
    static final List<Thread> THREADS = new ArrayList<>();

    static Void sleep() throws InterruptedException {
        Thread.sleep(MILLIS);
        return null;
    }

    static Void await() throws InterruptedException {
        Object never = new Object();
        synchronized (never) {
            never.wait(MILLIS);
        }
        return null;
    }

    static Void park() {
        LockSupport.parkNanos(MILLIS * 1_000_000L);
        return null;
    }

    static Void block() {
        synchronized (MONITOR) {
            return null;
        }
    }

    static Void accept(ServerSocket socket) throws IOException {
        try {
            socket.accept().close();
        } catch (SocketTimeoutException expected) {
            // Nobody connects.
        }
        return null;
    }

    static void shortNap() throws InterruptedException {
        Thread.sleep(25);
    }

    static void longNap() throws InterruptedException {
        Thread.sleep(75);
    }

    /** Moves between two waits with hardly any work in between. */
    static Void nap() throws InterruptedException {
        long inShortNaps = 0;
        for (int i = 0; i < MILLIS / 100; i++) {
            long start = System.nanoTime();
            shortNap();
            inShortNaps += System.nanoTime() - start;
            longNap();
        }
        System.out.println("shortNap=" + inShortNaps);
        return null;
    }

    static void start(String name, Callable<Void> wait) {
        Thread thread = new Thread(() -> {
            long start = System.nanoTime();
            try {
                wait.call();
            } catch (Exception unexpected) {
                throw new IllegalStateException(unexpected);
            }
            long nanos = System.nanoTime() - start;
            System.out.println(name + "=" + nanos);
        });
        THREADS.add(thread);
        thread.start();
    }

    public static void main(String[] args) throws Exception {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            socket.setSoTimeout(MILLIS);
            synchronized (MONITOR) {
                start("sleep", Idlers::sleep);
                start("await", Idlers::await);
                start("park", Idlers::park);
                start("accept", () -> accept(socket));
                start("nap", Idlers::nap);
                start("block", Idlers::block);
                Thread.sleep(MILLIS);
            }
            for (Thread thread : THREADS) {
                thread.join();
            }
        }
    }
}
