import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Runs busy threads in waves, and prints how many memory mappings the later waves have left behind,
 * and how many of the agent's threads are in the application's thread groups.
 *
 * <p>Arguments: the number of waves, threads in each, and rounds of work for each thread.
 */
public class Turnover {
    static volatile long sink;

    static void work(long rounds) {
        for (long i = 0; i < rounds; i++) {
            sink = sink * 31 + i;
        }
    }

    static void wave(int size, long rounds) throws InterruptedException {
        Thread[] threads = new Thread[size];
        for (int i = 0; i < size; i++) {
            threads[i] = new Thread(() -> work(rounds));
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    static int mappings() throws Exception {
        return Files.readAllLines(Paths.get("/proc/self/maps")).size();
    }

    public static void main(String[] args) throws Exception {
        int size = Integer.parseInt(args[1]);
        long rounds = Long.parseLong(args[2]);
        wave(size, rounds);
        int before = mappings();
        for (int i = 1; i < Integer.parseInt(args[0]); i++) {
            wave(size, rounds);
        }
        long own = Thread.getAllStackTraces()
                       .keySet()
                       .stream()
                       .filter(thread -> thread.getName().startsWith("sampler"))
                       .filter(thread -> thread.getThreadGroup().getParent() != null)
                       .count();
        System.out.println("mappings=" + (mappings() - before) + " intruders=" + own);
    }
}
