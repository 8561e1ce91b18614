// Needs Maven: JMH
package phases;

import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.IterationParams;
import org.openjdk.jmh.runner.IterationType;

/** A benchmark whose frames tell the warm-up from the measurement, and each parameter. */
@State(Scope.Thread)
public class Phases {
    @Param({"sum", "a/b <c>"}) public String kind;

    private boolean isWarmingUp;

    @Setup(Level.Iteration)
    public void learnPhase(IterationParams iteration) {
        isWarmingUp = iteration.getType() == IterationType.WARMUP;
    }

    @Benchmark
    public Object work() {
        return isWarmingUp ? warmUp() : kind.equals("sum") ? sum() : allocate();
    }

    private static Object warmUp() {
        return new long[64];
    }

    private static Object sum() {
        long sum = System.nanoTime();
        for (int i = 0; i < 10_000; i++) {
            sum = sum * 31 + (sum >>> 7);
        }
        return sum;
    }

    private static Object allocate() {
        return new int[1024];
    }
}
