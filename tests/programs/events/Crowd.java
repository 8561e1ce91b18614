import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/**
 * Parks many threads until standard input ends, and prints for how many nanoseconds in all.
 *
 * <p>Arguments: the number of threads.
 */
public class Crowd {
    static void idle() {
        for (;;) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws IOException {
        int count = Integer.parseInt(args[0]);
        long origin = System.nanoTime();
        long sumOfStarts = 0;
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(null, Crowd::idle, "idler", 256 << 10);
            thread.setDaemon(true);
            thread.start();
            sumOfStarts += System.nanoTime() - origin;
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            continue;
        }
        long parked = count * (System.nanoTime() - origin) - sumOfStarts;
        System.out.print("parked=");
        System.out.println(parked);
    }
}
