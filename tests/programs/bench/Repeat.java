import java.lang.reflect.Method;
import java.util.Arrays;

/**
 * Calls any program's entry point over and over, on a thread named "workload", and ends the JVM
 * when the time is up.
 *
 * <p>Arguments: the process's CPU seconds, the class, its static method, the method's arguments.
 */
public class Repeat {
    static void repeat(Method entry, String[] arguments) {
        try {
            while (true) {
                Object status = entry.invoke(null, (Object)arguments.clone());
                if (status != null && !status.equals(0)) {
                    throw new IllegalStateException(entry + " returned " + status);
                }
            }
        } catch (ReflectiveOperationException | RuntimeException e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    public static void main(String[] args) throws Exception {
        Method entry = Class.forName(args[1]).getMethod(args[2], String[].class);
        String[] arguments = Arrays.copyOfRange(args, 3, args.length);
        CpuBudget budget = CpuBudget.ofProcess(args[0]);
        new Thread(() -> repeat(entry, arguments), "workload").start();
        while (budget.remains()) {
            Thread.sleep(100);
        }
        System.exit(0);
    }
}
