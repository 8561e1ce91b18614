import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/**
 * Six threads spin and one naps, for two seconds, on however few processors. Prints in nanoseconds
 * the spinners' CPU time and their time by the clock, and how long the kernel says that the napper
 * waited for a processor. They begin once standard input ends.
 */
public class Starved {
    static volatile boolean isOver;
    static long cpu;
    static long elapsed;

    static void spin() {
        long start = System.nanoTime();
        while (!isOver) {
            Burn.rounds(10_000);
        }
        synchronized (Starved.class) {
            elapsed += System.nanoTime() - start;
            cpu += ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        }
    }

    static long delay() throws Exception {
        String line = Files.readAllLines(Paths.get("/proc/thread-self/schedstat")).get(0);
        return Long.parseLong(line.split(" ")[1]);
    }

    static void nap() throws InterruptedException {
        for (long end = System.nanoTime() + 2_000_000_000; System.nanoTime() < end;) {
            Thread.sleep(40);
        }
    }

    public static void main(String[] args) throws Exception {
        ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        delay();
        CountDownLatch go = new CountDownLatch(1);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 6; i++) {
            threads.add(new Thread(() -> {
                try {
                    go.await();
                } catch (InterruptedException unexpected) {
                    throw new IllegalStateException(unexpected);
                }
                spin();
            }));
            threads.get(i).start();
        }
        Path task = Files.readSymbolicLink(Paths.get("/proc/thread-self"));
        System.out.println("napper=" + task.getFileName() + " ready");
        System.in.read();
        go.countDown();
        long before = delay();
        long start = System.nanoTime();
        nap();
        long napped = System.nanoTime() - start;
        long delayed = delay() - before;
        isOver = true;
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("cpu=" + cpu + "\nelapsed=" + elapsed);
        System.out.println("napped=" + napped + "\ndelayed=" + delayed);
    }
}
