import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import sampler.Label;
import sampler.Sampler;
import sampler.Span;

/**
 * Repeats one round of a scenario, which must always give the same result. After each half of the
 * time it rests until a line, or the end, arrives on standard input.
 *
 * <p>Arguments: the scenario, CPU seconds, and the libraries built from hostile.c and
 * loader_storm.cpp.
 */
public class Stress {
    static Callable<?> scenario(String name, String loaderStorm) throws Exception {
        switch (name) {
        case "everyday":
            return Everyday::round;
        case "unloading":
            return new ChangingCode()::unload;
        case "redefinition":
            return new ChangingCode()::redefine;
        case "deoptimisation":
            return ChangingCode::deoptimise;
        case "overflow":
            return ThreadTrouble::overflow;
        case "threads":
            return ThreadTrouble::churn;
        case "virtual":
            return ThreadTrouble::parkVirtualThreads;
        case "children":
            return Hostile::startChildren;
        case "loader":
            System.load(loaderStorm);
            return () -> Hostile.stormLoader(System.getProperty("plugins").split(":"));
        case "wild_frames":
            return Hostile::runWildFrames;
        case "own_stacks":
            return Hostile::runOnOwnStacks;
        case "own_handler":
            return () -> inParallel(Hostile::catchOwnFaults, Everyday::round);
        default:
            throw new IllegalArgumentException(name);
        }
    }

    static List<Object> inParallel(Callable<?>... jobs) throws Exception {
        List<FutureTask<?>> tasks = new ArrayList<>();
        for (Callable<?> job : jobs) {
            FutureTask<?> task = new FutureTask<>(job);
            new Thread(task).start();
            tasks.add(task);
        }
        List<Object> results = new ArrayList<>();
        for (FutureTask<?> task : tasks) {
            results.add(task.get());
        }
        return results;
    }

    static Object labelled(String value, Callable<?> job) throws Exception {
        Label label = Sampler.label("job", value);
        Span span = Sampler.span(value);
        try {
            return job.call();
        } finally {
            span.close();
            label.close();
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(args[2]);
        Callable<?> round = scenario(args[0], args[3]);
        Object expected = round.call();
        System.out.println("result " + expected);
        for (int half = 1; half <= 2; half++) {
            CpuBudget budget = CpuBudget.ofProcess("" + Double.parseDouble(args[1]) / 2);
            while (budget.remains()) {
                Object result = labelled(args[0], round);
                if (!result.equals(expected)) {
                    throw new AssertionError("a later round gave " + result);
                }
            }
            System.out.println("resting " + half);
            System.in.read();
        }
    }
}
