/**
 * Two callers take quick turns at one native method, which the library binds with RegisterNatives.
 * The time of {@code left} goes to c_left, and that of {@code right} to c_right.
 *
 * <p>Arguments: the library built from alternate.c, CPU seconds, and "steady" to use one caller.
 */
public class Alternate {
    static volatile long sink;

    static native long work(boolean isLeft, long value);

    static void left() {
        sink = work(true, sink);
    }

    static void right() {
        sink = work(false, sink);
    }

    public static void main(String[] args) {
        System.load(args[0]);
        boolean isSteady = args.length > 2 && args[2].equals("steady");
        CpuBudget budget = CpuBudget.ofThread(args[1]);
        while (budget.remains()) {
            left();
            if (!isSteady) {
                right();
            }
        }
    }
}
