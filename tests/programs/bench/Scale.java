import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * A load whose dimensions can be turned up one at a time. It prints "working", then "done", and
 * ends when its input does.
 *
 * <p>System properties: seconds of CPU, depth, threads that work, idle threads, classes, stacks.
 */
public class Scale {
    static final int DEPTH = Integer.getInteger("depth", 10);
    static final int STACKS = Integer.getInteger("stacks", 1);
    static final int FORKS = 12; // the most stacks that there can be is 2 to this power
    static final List<Runnable> LOADED = new ArrayList<>();
    static volatile long sink;

    static long burn() {
        long value = sink;
        for (int i = 0; i < 100_000; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        return value;
    }

    static long down(int depth) {
        return depth == 0 ? burn() : down(depth - 1) + 1;
    }

    /** Each bit of the path chooses a frame. */
    static long fork(int path, int forks) {
        if (forks == 0) {
            return down(DEPTH);
        }
        return path % 2 == 0 ? left(path / 2, forks - 1) : right(path / 2, forks - 1);
    }

    static long left(int path, int forks) {
        return fork(path, forks) + 1;
    }

    static long right(int path, int forks) {
        return fork(path, forks) + 2;
    }

    static void work(CpuBudget budget) {
        for (int round = 0; budget.remains(); round++) {
            sink = fork(round % STACKS, FORKS);
        }
    }

    static void rest() {
        while (true) {
            LockSupport.park();
        }
    }

    static List<Thread> start(int count, Runnable task) {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(task);
            thread.setDaemon(true);
            thread.start();
            threads.add(thread);
        }
        return threads;
    }

    public static void main(String[] args) throws Exception {
        String classFile = Churn.readClassFile();
        for (int i = Integer.getInteger("classes", 0); i > 0; i--) {
            LOADED.add(new Churn.Loader().instantiate(Churn.renamed(classFile, i)));
        }
        start(Integer.getInteger("idle", 0), Scale::rest);
        CpuBudget budget = CpuBudget.ofProcess(System.getProperty("seconds", "0"));
        System.out.println("working");
        for (Thread thread : start(Integer.getInteger("threads", 1), () -> work(budget))) {
            thread.join();
        }
        System.out.println("done");
        System.in.read();
    }
}
