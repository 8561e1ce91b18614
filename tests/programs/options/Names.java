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

    static void callThroughProxy(String seconds) {
        CpuBudget budget = CpuBudget.ofThread(seconds);
        Object proxy = Proxy.newProxyInstance(
            Names.class.getClassLoader(),
            new Class<?>[] {Runnable.class},
            (self, method, arguments) -> sp\u00efn\ud835\udcb3(budget));
        ((Runnable)proxy).run();
    }
    // clang-format on

    public static void main(String[] args) {
        new Thread(() -> callThroughProxy(args[0]), "odd;name\n 7").start();
    }
}
