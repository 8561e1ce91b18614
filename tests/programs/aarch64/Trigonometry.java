/**
 * Calls the functions that AArch64's interpreter enters without making a frame.
 *
 * <p>Arguments: CPU seconds.
 */
public class Trigonometry {
    static volatile double sink;

    static void calculate() {
        double sum = 0;
        for (int i = 1; i < 1000; i++) {
            sum += Math.sin(i) + Math.tan(i) + Math.pow(i, 1.3) + Math.log(i);
        }
        sink = sum;
    }

    public static void main(String[] args) {
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        while (budget.remains()) {
            calculate();
        }
    }
}
