import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/** Stands in for a server: prints "ready", and works part-time until its standard input ends. */
public class Resident {
    static volatile long sink;

    static void work() {
        long value = sink;
        for (int i = 0; i < 3_000_000; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        sink = value;
    }

    static void serve() {
        while (true) {
            work();
            LockSupport.parkNanos(5_000_000);
        }
    }

    public static void main(String[] args) throws IOException {
        Thread worker = new Thread(Resident::serve, "worker");
        worker.setDaemon(true);
        worker.start();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            continue;
        }
    }
}
