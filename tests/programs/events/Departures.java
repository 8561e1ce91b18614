/** Arguments: departures.c's library, and "exec", "detach" or "deaf". */
public class Departures {
    /** Runs a busy shell in the JVM's place, with a signal of the agent's pending if one comes. */
    static native void exec();

    /**
     * Threads attach, work in {@link #attached}, detach and work on, while others take their
     * place.
     */
    static native void detach();

    /** Starts two threads that block all signals. One ends after two seconds; this waits for it. */
    static native void startDeafThreads();

    static void attached() {
        Burn.millis(20);
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        Burn.millis(100);
        if (args[1].equals("exec")) {
            exec();
        } else if (args[1].equals("deaf")) {
            long start = System.nanoTime();
            startDeafThreads();
            Thread.sleep(1000);
            System.out.println("nanos=" + (System.nanoTime() - start));
        } else {
            detach();
        }
    }
}
