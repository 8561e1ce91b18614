/**
 * Burns CPU under a recursion.
 *
 * <p>Arguments: depth, CPU seconds.
 */
public class Deep {
    static volatile long sink;

    static long burn() {
        long value = sink;
        for (int i = 0; i < 300_000; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        return value;
    }

    static long down(int depth) {
        return depth == 0 ? burn() : down(depth - 1) + 1;
    }

    public static void main(String[] args) {
        int depth = Integer.parseInt(args[0]);
        CpuBudget budget = CpuBudget.ofThread(args[1]);
        while (budget.remains()) {
            sink = down(depth);
        }
    }
}
