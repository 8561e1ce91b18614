import java.lang.management.ManagementFactory;

/** Prints the process's CPU nanoseconds for each thread that it starts and joins. */
public class Starts {
    private static final int THREADS = 5000;

    public static void main(String[] args) throws InterruptedException {
        com.sun.management.OperatingSystemMXBean system =
            (com.sun.management.OperatingSystemMXBean)ManagementFactory.getOperatingSystemMXBean();
        startThreads();
        long before = system.getProcessCpuTime();
        startThreads();
        startThreads();
        System.out.println((system.getProcessCpuTime() - before) / (2 * THREADS));
    }

    private static void startThreads() throws InterruptedException {
        for (int i = 0; i < THREADS; i++) {
            Thread thread = new Thread();
            thread.start();
            thread.join();
        }
    }
}
