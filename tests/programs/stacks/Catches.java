/** Throws exceptions through one frame that unwinds and into one that catches. Args: seconds. */
public class Catches {
    static final RuntimeException FAILURE = new RuntimeException();
    static volatile int caught;

    static void fail() {
        throw FAILURE;
    }

    static void passOn() {
        fail();
    }

    static void recover() {
        try {
            passOn();
        } catch (RuntimeException e) {
            caught++;
        }
    }

    public static void main(String[] args) {
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        while (budget.remains()) {
            for (int i = 0; i < 1000; i++) {
                recover();
            }
        }
    }
}
