import java.lang.reflect.Proxy;

/**
 * Spends CPU under a proxy and a lambda, on a thread and in a method with awkward names.
 *
 * <p>Arguments: CPU seconds.
 */
public class Names {
    static volatile long sink;

    // clang-format off
    static Object sp\u00efn\ud835\udcb3(CpuBudget budget) {
        while (budget.remains()) {
            sink = sink * 31 + 7;
        }
        return null;
    }

    public static void main(String[] args) {
        Thread.currentThread().setName("odd;name\n 7");
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        Object proxy = Proxy.newProxyInstance(
            Names.class.getClassLoader(),
            new Class<?>[] {Runnable.class},
            (self, method, arguments) -> sp\u00efn\ud835\udcb3(budget));
        ((Runnable)proxy).run();
    }
    // clang-format on
}
