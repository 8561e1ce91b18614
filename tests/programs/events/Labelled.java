import java.util.Arrays;
import sampler.Label;
import sampler.Sampler;

/** Works under labels that nest, are closed in odd ways, and do not fit. */
@SuppressWarnings("try")
public class Labelled {
    static void outer() {
        Burn.millis(60);
    }

    static void nested() {
        Burn.millis(60);
    }

    static void overridden() {
        Burn.millis(60);
    }

    static void outOfTurn() {
        Burn.millis(60);
    }

    static void awkward() {
        Burn.millis(60);
    }

    static void crowded(int depth) {
        if (depth == 0) {
            Burn.millis(60);
            return;
        }
        try (Label label = Sampler.label("key" + depth, "value")) {
            crowded(depth - 1);
        }
    }

    static void bare() {
        Burn.millis(60);
    }

    public static void main(String[] args) throws InterruptedException {
        try (Label endpoint = Sampler.label("endpoint", "/cart")) {
            try (Label user = Sampler.label("user", "7")) {
                nested();
                try (Label inner = Sampler.label("endpoint", "/pay")) {
                    overridden();
                }
            }
            outer();
        }

        Label first = Sampler.label("first", "1");
        Label second = Sampler.label("second", "2");
        Label third = Sampler.label("third", "3");
        Thread other = new Thread(third::close);
        other.start();
        other.join();
        first.close();
        first.close();
        outOfTurn();
        second.close();

        char[] tooLong = new char[1000];
        Arrays.fill(tooLong, 'x');
        try (Label odd = Sampler.label("a;b", "\u00e9\ud83d\ude00\n");
             Label cut = Sampler.label("long", new String(tooLong));
             Label none = Sampler.label(null, null)) {
            awkward();
        }
        crowded(100);
        bare();
        System.out.println("available=" + (Sampler.isAvailable() ? 1 : 0));
    }
}
