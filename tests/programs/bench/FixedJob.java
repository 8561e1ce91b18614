// Needs JDK 11.
import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Collections;
import java.util.Random;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/**
 * Has javac check one file over and over, with SIGPROF blocked and not, and prints each pair's CPU
 * nanoseconds: profiled, then not. Two JVMs would differ by more than any profiler costs.
 *
 * <p>Arguments: the library of signal_mask.c, the file, the seconds to warm up and to measure.
 */
public class FixedJob {
    private static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();
    private static final StandardJavaFileManager FILES =
        COMPILER.getStandardFileManager(null, null, null);
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    private static native void blockProfiler(boolean blocks);

    private static long time(String file, boolean isProfiled) throws IOException {
        blockProfiler(!isProfiled);
        long start = THREADS.getCurrentThreadCpuTime();
        JavacTask task =
            (JavacTask)COMPILER.getTask(null, FILES, null, Collections.singleton("-proc:none"),
                                        null, FILES.getJavaFileObjects(file));
        task.analyze();
        long took = THREADS.getCurrentThreadCpuTime() - start;
        blockProfiler(false);
        return took;
    }

    public static void main(String[] args) throws IOException {
        System.load(args[0]);
        long warm = System.nanoTime() + Long.parseLong(args[2]) * 1_000_000_000;
        long end = warm + Long.parseLong(args[3]) * 1_000_000_000;
        Random order = new Random(1);
        StringBuilder pairs = new StringBuilder();
        while (System.nanoTime() < end) {
            boolean isFirstProfiled = order.nextBoolean();
            long first = time(args[1], isFirstProfiled);
            long second = time(args[1], !isFirstProfiled);
            if (System.nanoTime() > warm) {
                pairs.append(isFirstProfiled ? first + " " + second : second + " " + first);
                pairs.append('\n');
            }
        }
        System.out.print(pairs);
    }
}
