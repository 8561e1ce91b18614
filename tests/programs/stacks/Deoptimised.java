import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/**
 * Burns CPU under a compiled frame, with inlined methods, that it has just deoptimised. Run it with
 * -Xbatch, and keep {@code hold} from being inlined.
 *
 * <p>Arguments: CPU seconds.
 */
public class Deoptimised {
    // Compiled code takes a call site's target for a constant, so a new target deoptimises it.
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle ASSUMPTION = SITE.dynamicInvoker();
    static final int CALLS_UNTIL_COMPILED = 30_000;
    static volatile long sink;

    static void burn() {
        long value = sink;
        for (int i = 0; i < 50_000_000; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        sink = value;
    }

    static void hold(int call) {
        if (call == CALLS_UNTIL_COMPILED) {
            SITE.setTarget(MethodHandles.constant(int.class, (int)sink));
            burn();
        }
    }

    static void inner(int call) {
        hold(call);
    }

    static void middle(int call) {
        inner(call);
    }

    static int outer(int call) throws Throwable {
        middle(call);
        return (int)ASSUMPTION.invokeExact();
    }

    public static void main(String[] args) throws Throwable {
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        while (budget.remains()) {
            for (int call = 0; call <= CALLS_UNTIL_COMPILED; call++) {
                sink += outer(call);
            }
        }
    }
}
