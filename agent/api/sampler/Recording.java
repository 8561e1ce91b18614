package sampler;

/** A profile that {@link Sampler#start} began. If it is not stopped, it is written on exit. */
public final class Recording implements AutoCloseable {
    static final Recording NONE = new Recording(0);

    private final int session;

    Recording(int session) {
        this.session = session;
    }

    /**
     * Writes the profile so far, and goes on. With windows, this ends the open one.
     *
     * @throws IllegalStateException if it has stopped, or cannot be written
     */
    public void dump() {
        if (this != NONE) {
            Agent.dump(session);
        }
    }

    /**
     * Ends the profile, and returns once it is written. Further calls do nothing.
     *
     * @throws IllegalStateException if it cannot be written
     */
    public void stop() {
        if (this != NONE) {
            Agent.stop(session);
        }
    }

    /** The same as {@link #stop}. */
    @Override
    public void close() {
        stop();
    }
}
