import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/**
 * Drives a generated program, whose root is the class N0, and holds what such programs share.
 *
 * <p>Arguments: the library built from call_graph.c, CPU seconds, "platform" or "virtual" for the
 * kind of threads, and "hold" to make threads print their stack and then stay in it for a while.
 */
public class CallGraph {
    interface Step {
        int step(int x) throws Throwable;
    }

    abstract static class Node implements Step {
        @Override public abstract int step(int x) throws Throwable;
    }

    static class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    static final Failure FAILURE = new Failure();
    static final int[] NUMBERS = new int[256];
    static final Object[] OBJECTS = new Object[64];

    // Compiled code takes a call site's target for a constant, so a new target deoptimises it.
    static final MutableCallSite[] SITES = {newSite(), newSite(), newSite()};
    static final MethodHandle ASSUMPTION0 = SITES[0].dynamicInvoker();
    static final MethodHandle ASSUMPTION1 = SITES[1].dynamicInvoker();
    static final MethodHandle ASSUMPTION2 = SITES[2].dynamicInvoker();

    static final int ROUNDS_BETWEEN_PAUSES = 2000;

    static volatile Object sink;
    static volatile boolean pauseWanted;
    static int pauses;
    static int phase;
    static boolean holding;
    static boolean virtual;

    static native int throughC(Class<?> node, int x);

    static MutableCallSite newSite() {
        return new MutableCallSite(MethodHandles.constant(int.class, 0));
    }

    static MethodHandle handle(Class<?> node) {
        try {
            MethodType type = MethodType.methodType(int.class, int.class);
            return MethodHandles.lookup().findStatic(node, "run", type);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static Method method(Class<?> node) {
        try {
            return node.getDeclaredMethod("run", int.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** Called at the bottom of the graph, so that what it does happens under many frames. */
    static void atBottom(int x) {
        if (virtual && (x >>> 26) == 0) {
            Thread.yield();
        }
        if (pauseWanted) {
            pauseWanted = false;
            pause();
        }
    }

    static void pause() {
        // Phases grow longer, so that the slower compiler gets its turn too.
        if (++pauses > 4 << phase) {
            phase++;
            SITES[phase % SITES.length].setTarget(MethodHandles.constant(int.class, phase));
        }
        if (holding) {
            holdStill();
        }
    }

    static void holdStill() {
        StringBuilder text = new StringBuilder("trace");
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            text.append(' ').append(frame.getClassName()).append('.').append(frame.getMethodName());
            text.append(':').append(frame.getLineNumber());
        }
        System.out.println(text);
        if (virtual) {
            Thread.yield();
        }
        long value = 0;
        for (int i = 0; i < 3_000_000; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        sink = value;
    }

    static void drive(Step root, CpuBudget budget) {
        int x = 1;
        while (budget.remains()) {
            for (int i = 0; i < ROUNDS_BETWEEN_PAUSES; i++) {
                try {
                    x = root.step(x + i);
                } catch (InvocationTargetException | RuntimeException thrownOnPurpose) {
                    x++;
                } catch (Throwable unexpected) {
                    throw new AssertionError(unexpected);
                }
            }
            pauseWanted = true;
        }
    }

    static Thread start(Runnable task) throws ReflectiveOperationException {
        if (virtual) {
            Method startVirtual = Thread.class.getMethod("startVirtualThread", Runnable.class);
            return (Thread)startVirtual.invoke(null, task);
        }
        Thread thread = new Thread(task);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        CpuBudget budget = CpuBudget.ofProcess(args[1]);
        virtual = args[2].equals("virtual");
        holding = args.length > 3 && args[3].equals("hold");
        Step root = (Step)Class.forName("N0").getDeclaredConstructor().newInstance();
        Thread other = start(() -> drive(root, budget));
        if (virtual) {
            start(() -> drive(root, budget)).join();
        } else {
            drive(root, budget);
        }
        other.join();
    }
}
