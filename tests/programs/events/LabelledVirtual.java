import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import sampler.Label;
import sampler.Sampler;

/**
 * Virtual threads with two labels and with none keep changing places on their carriers. Before
 * that, more of them than there is room for end with a label open.
 *
 * <p>Needs JDK 21.
 */
@SuppressWarnings("try")
public class LabelledVirtual {
    static void work() {
        for (int i = 0; i < 20; i++) {
            Burn.rounds(500_000);
            Thread.yield();
        }
    }

    static void red() {
        work();
    }

    static void blue() {
        work();
    }

    static void plain() {
        work();
    }

    static void with(String colour, Runnable job) {
        try (Label label = Sampler.label("colour", colour)) {
            job.run();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        try (ExecutorService careless = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 40_000; i++) {
                careless.submit(() -> Sampler.label("left", "open"));
            }
        }
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 10; i++) {
                threads.submit(() -> with("red", LabelledVirtual::red));
                threads.submit(() -> with("blue", LabelledVirtual::blue));
                threads.submit(LabelledVirtual::plain);
            }
        }
    }
}
