import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Keeps one core busy until standard input ends. The line "leak" makes it exhaust its heap.
 *
 * <p>Arguments: optionally a depth. Every stack is then that deep, and no two are alike.
 */
public class Service {
    static volatile long sink;

    static void serve() {
        long value = sink;
        for (int i = 0; i < 100_000; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        sink = value;
    }

    static void left(int depth) {
        wander(depth);
    }

    static void right(int depth) {
        wander(depth);
    }

    static void wander(int depth) {
        if (depth <= 0) {
            serve();
        } else if (ThreadLocalRandom.current().nextBoolean()) {
            left(depth - 2);
        } else {
            right(depth - 2);
        }
    }

    static void leak() {
        List<long[]> kept = new ArrayList<>();
        while (true) {
            kept.add(new long[1 << 20]);
        }
    }

    public static void main(String[] args) throws Exception {
        int depth = args.length > 0 ? Integer.parseInt(args[0]) : 0;
        Thread worker = new Thread(() -> {
            while (true) {
                wander(depth);
            }
        });
        worker.setDaemon(true);
        worker.start();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            if (line.equals("leak")) {
                leak();
            }
        }
    }
}
