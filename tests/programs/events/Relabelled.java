import java.util.concurrent.locks.LockSupport;
import sampler.Label;
import sampler.Sampler;

/** Naps in one place under two labels in turn, and prints for how many nanoseconds under each. */
@SuppressWarnings("try")
public class Relabelled {
    static long nap(String name, long millis) {
        long start = System.nanoTime();
        try (Label label = Sampler.label("nap", name)) {
            LockSupport.parkNanos(millis * 1_000_000);
        }
        return System.nanoTime() - start;
    }

    public static void main(String[] args) {
        nap("first", 1);
        long[] totals = new long[2];
        for (int i = 0; i < 24; i++) {
            totals[i % 2] += nap(i % 2 == 0 ? "brief" : "long", i % 2 == 0 ? 25 : 75);
        }
        System.out.println("brief=" + totals[0] + "\nlong=" + totals[1]);
    }
}
