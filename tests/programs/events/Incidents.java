import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Serves 200 short requests: one waits for long, one burns CPU and one stops the world. */
public class Incidents {
    static volatile long sink;

    static void queryDatabase() throws InterruptedException {
        Thread.sleep(10);
    }

    static void checkFraud() throws InterruptedException {
        Thread.sleep(1500);
    }

    static void spin(long millis) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + millis * 1_000_000;
        while (threads.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 100_000; i++) {
                sink += i;
            }
        }
    }

    static void render() {
        spin(3);
    }

    static void reindex() {
        System.out.println("burstStart=" + System.currentTimeMillis());
        spin(200);
        System.out.println("burstEnd=" + System.currentTimeMillis());
    }

    static void serve() {
        try {
            for (int request = 0; request < 200; request++) {
                queryDatabase();
                if (request == 50) {
                    checkFraud();
                } else if (request == 150) {
                    reindex();
                } else if (request == 180) {
                    System.gc();
                }
                render();
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread worker = new Thread(Incidents::serve, "http-1");
        worker.start();
        worker.join();
    }
}
