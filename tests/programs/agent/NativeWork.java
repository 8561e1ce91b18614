/**
 * Does in C the things that a JVM does not know about.
 *
 * <p>Arguments: the thing to do, and the path of libnative_work.so.
 */
public class NativeWork {
    /** Runs threads one after another, and returns the nanoseconds of their work. */
    static native long runThreads(int count, int microsEach);

    static native void exit(int status);

    static native void crash();

    /** Works while it watches errno, and returns how often that changed. */
    static native int watchErrno(int millis);

    /** Takes SIGPROF as another profiler would, with a timer of its own. */
    static native void startOtherProfiler();

    static native int otherProfilersSamples();

    static native void signalSelf(int times);

    /** Forks with this much memory in use. Each child calls exit(). */
    static native void forkChildren(int count, int mebibytes);

    static void work() {
        Burn.millis(1000);
    }

    public static void main(String[] args) throws InterruptedException {
        System.load(args[1]);
        switch (args[0]) {
        case "long_threads":
            System.out.println("nanos=" + runThreads(2, 600_000));
            break;
        case "brief_threads":
            System.out.println("nanos=" + runThreads(1500, 1000));
            break;
        case "errno":
            System.out.println("changes=" + watchErrno(300));
            break;
        case "other_profiler":
            startOtherProfiler();
            Thread.sleep(1500);
            int before = otherProfilersSamples();
            work();
            System.out.println("samples=" + (otherProfilersSamples() - before));
            break;
        case "signals":
            signalSelf(2000);
            break;
        case "fork":
            forkChildren(5, 400);
            work();
            break;
        default:
            throw new IllegalArgumentException(args[0]);
        }
    }
}
