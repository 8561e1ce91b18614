package sampler;

/** A label that {@link Sampler#label} put on a thread. */
public final class Label implements AutoCloseable {
    static final Label NONE = new Label(null, null, null);

    final ThreadLabels owner;
    final String key;
    final String value;
    Label outer;
    int start;
    boolean isClosed;

    Label(ThreadLabels owner, String key, String value) {
        this.owner = owner;
        this.key = key;
        this.value = value;
    }

    /**
     * Takes the label off. If another thread calls this, it takes effect when the labelled thread
     * next sets or closes a label. Further calls do nothing.
     */
    @Override
    public void close() {
        if (owner != null) {
            owner.close(this);
        }
    }
}
