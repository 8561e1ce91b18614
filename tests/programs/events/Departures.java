/** Arguments: departures.c's library, and "exec" or "detach". */
public class Departures {
    /** Runs a busy shell in the JVM's place, with a signal of the agent's pending if one comes. */
    static native void exec();

    /**
     * Threads attach, work in {@link #attached}, detach and work on, while others take their
     * place.
     */
    static native void detach();

    static void attached() {
        Burn.millis(20);
    }

    public static void main(String[] args) {
        System.load(args[0]);
        Burn.millis(100);
        if (args[1].equals("exec")) {
            exec();
        } else {
            detach();
        }
    }
}
