/**
 * Takes turns at a long loop and one a tenth as long. Neither calls anything, so Zero has no
 * safepoint in them.
 *
 * <p>Arguments: the number of turns.
 */
public class Strides {
    static volatile long sink;

    static long loop(long value, int rounds) {
        for (int i = 0; i < rounds; i++) {
            value = value * 31 + i;
        }
        return value;
    }

    static void longStride() {
        sink = loop(sink, 2_000_000);
    }

    static void shortStride() {
        sink = loop(sink, 200_000);
    }

    public static void main(String[] args) {
        for (int turn = Integer.parseInt(args[0]); turn > 0; turn--) {
            longStride();
            shortStride();
        }
    }
}
