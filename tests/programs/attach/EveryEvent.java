import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.zip.Deflater;
import sampler.Recording;
import sampler.Sampler;

/**
 * For each line of input, causes a known amount of every event, and prints EVENT=AMOUNT in
 * nanoseconds or bytes. A line that is not empty holds options, for a profile of that round.
 */
public class EveryEvent {
    static final int ARRAY_BYTES = 1024;
    static final int DEFLATER_BYTES = 262 * 1024;
    static final List<Object> KEPT = Collections.synchronizedList(new ArrayList<>());
    static volatile Object sink;

    static long compute() {
        Burn.millis(200);
        return 200_000_000;
    }

    static long nap() throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(600);
        return System.nanoTime() - start;
    }

    static long allocate() {
        int count = 64 * 1024;
        for (int i = 0; i < count; i++) {
            sink = new byte[ARRAY_BYTES];
        }
        return (long)count * ARRAY_BYTES;
    }

    static long keep() {
        int count = 24 * 1024;
        for (int i = 0; i < count; i++) {
            KEPT.add(new long[ARRAY_BYTES / Long.BYTES]);
        }
        return (long)count * ARRAY_BYTES;
    }

    static long allocateNative() {
        int count = 64;
        for (int i = 0; i < count; i++) {
            new Deflater().end();
        }
        return (long)count * DEFLATER_BYTES;
    }

    static long keepNative() {
        int count = 16;
        for (int i = 0; i < count; i++) {
            KEPT.add(ByteBuffer.allocateDirect(1 << 20));
        }
        return (long)count << 20;
    }

    static long contend() throws InterruptedException {
        Object monitor = new EveryEvent();
        CountDownLatch held = new CountDownLatch(1);
        Thread waiter = Thread.currentThread();
        start(null, () -> {
            synchronized (monitor) {
                held.countDown();
                while (waiter.getState() != Thread.State.BLOCKED) {
            Thread.sleep(1);
                }
                Thread.sleep(200);
                return 0;
    }
});
held.await();
long start = System.nanoTime();
synchronized (monitor) {
    return System.nanoTime() - start;
}
}

interface Cause {
    long run() throws InterruptedException;
}

static Thread start(String event, Cause cause) {
    Thread thread = new Thread(() -> {
        try {
            long amount = cause.run();
            if (event != null) {
                System.out.println(event + "=" + amount);
            }
        } catch (InterruptedException interruption) {
            throw new IllegalStateException(interruption);
        }
    });
    thread.start();
    return thread;
}

static void round() throws InterruptedException {
    KEPT.clear();
    Thread[] threads = {
        start("cpu", EveryEvent::compute),           start("wall", EveryEvent::nap),
        start("alloc", EveryEvent::allocate),        start("live", EveryEvent::keep),
        start("lock", EveryEvent::contend),          start("nativemem", EveryEvent::allocateNative),
        start("nativelive", EveryEvent::keepNative),
    };
    for (Thread thread : threads) {
        thread.join();
    }
    System.gc();
}

@SuppressWarnings("try")
public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("ready");
    int rounds = 0;
    for (String line; (line = input.readLine()) != null;) {
        try (Recording recording = line.isEmpty() ? null : Sampler.start(line)) {
            round();
        }
        System.out.println("finished round " + ++rounds);
    }
}
}
