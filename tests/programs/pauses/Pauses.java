import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

/**
 * Stops the world in several ways, for args[0] rounds, once it has read a line. Meanwhile one
 * thread spins and one sleeps. It prints the heap in use, and ends with its input.
 */
public class Pauses {
    static final List<Object[]> kept = new ArrayList<>();
    static volatile Object sink;
    static volatile boolean isOver;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 200_000; i++)
            kept.add(new Object[50]);
        start("sleeper", Pauses::sleep);
        System.out.println("ready");
        System.in.read();

        start("spinner", Pauses::spin);
        for (int round = 0; round < Integer.parseInt(args[0]); round++) {
            for (int i = 0; i < 1500; i++)
                sink = new byte[1 << 16];
            for (int i = 0; i < 100; i++)
                dumpThreads();
            System.gc();
        }
        isOver = true;
        Runtime runtime = Runtime.getRuntime();
        System.out.println("heap=" + (runtime.totalMemory() - runtime.freeMemory()) + " done");
        while (System.in.read() >= 0) {
        }
    }

    static void dumpThreads() {
        try {
            ManagementFactory.getThreadMXBean().dumpAllThreads(false, false);
        } catch (NullPointerException problem) {
            // The JDK's race with any thread that is attaching: see docs/reliability.md.
            if (!problem.getStackTrace()[0].getClassName().equals("java.lang.Thread"))
                throw problem;
        }
    }

    static void start(String name, Runnable task) {
        Thread thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
    }

    static void spin() {
        // Zero never stops a loop that calls nothing.
        while (!isOver)
            System.nanoTime();
    }

    static void sleep() {
        try {
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }
}
