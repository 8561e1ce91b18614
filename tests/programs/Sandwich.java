import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Java calls C, which calls Java, which calls C.
 *
 * <p>Arguments: the library built from sandwich.c, CPU seconds, and "delete" to delete the library
 * once it is loaded, as JNI jars do.
 */
public class Sandwich {
    static volatile long sink;

    static native void outer();

    static native long inner(long value);

    static void callback() {
        sink = inner(sink);
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        if (args.length > 2 && args[2].equals("delete")) {
            Files.delete(Paths.get(args[0]));
        }
        CpuBudget budget = CpuBudget.ofThread(args[1]);
        while (budget.remains()) {
            outer();
        }
    }
}
