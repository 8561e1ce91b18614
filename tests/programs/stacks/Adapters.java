/**
 * Compiled code calls interpreted code, through the JVM's adapters, if `add` is excluded from
 * compilation. Args: seconds.
 */
public class Adapters {
    static volatile long sink;

    static long add(long a, long b, long c, long d, long e, long f, long g, long h) {
        return a + b + c + d + e + f + g + h;
    }

    static void drive() {
        long sum = 0;
        for (int i = 0; i < 100_000; i++) {
            sum = add(sum, 1, 2, 3, 4, 5, 6, i);
        }
        sink = sum;
    }

    public static void main(String[] args) {
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        while (budget.remains()) {
            drive();
        }
    }
}
