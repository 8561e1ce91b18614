import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.stream.Collectors;

/** Native code that is hard on a profiler, from hostile.c and loader_storm.cpp. */
final class Hostile {
    static final String SHOW_INHERITANCE =
        "grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd; cat /proc/self/timers";

    /** Returns the JVMTI error. */
    static native int redefine(Class<?> edited, byte[] classFile);

    static native int useStack(int kibibytes);

    /** Each thread attaches, calls {@code visit} in the class, and detaches, several times. */
    static native int attachThreads(Class<?> visited, int count);

    static native long runWildFrames();

    static native long runOnOwnStacks();

    /** Installs a SIGSEGV handler, faults often, and returns how many faults it saw. */
    static native int catchOwnFaults();

    /** Returns the sum of the children's exit statuses. */
    static native int forkChildren();

    static native long stormLoader(String[] plugins);

    static Object startChildren() throws Exception {
        Process child = new ProcessBuilder("/bin/sh", "-c", SHOW_INHERITANCE).start();
        child.getOutputStream().close();
        try (BufferedReader out =
                 new BufferedReader(new InputStreamReader(child.getInputStream()))) {
            String inherited = out.lines().collect(Collectors.joining(" "));
            return inherited + " status " + child.waitFor() + " forked " + forkChildren();
        } finally {
            child.getErrorStream().close();
        }
    }
}
