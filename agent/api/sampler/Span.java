package sampler;

import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;

/**
 * A piece of work that {@link Sampler#span} began. One that began in no other is a request, and
 * those within it share its trace id. Any thread may call these methods.
 */
public final class Span implements AutoCloseable {
    static final Span NONE = new Span(0, 0, 0, 0);
    private static final AtomicIntegerFieldUpdater<Span> CLOSINGS =
        AtomicIntegerFieldUpdater.newUpdater(Span.class, "closings");

    final long traceHigh;
    final long traceLow;
    final long id;
    final long request;
    private final Scope scope = new Scope();
    private long start;
    private volatile String name;
    private volatile int closings;
    /** The spans of the thread that began it, until it has left that thread. */
    volatile ThreadSpans home;

    /** A thread's stay in a span, from {@link Span#enter}. */
    public final class Scope implements AutoCloseable {
        private Scope() {}

        /** Takes the calling thread back to the span that it was in before, if any. */
        @Override
        public void close() {
            if (id != 0) {
                ThreadSpans.current().leave(Span.this, false);
            }
        }
    }

    Span(long traceHigh, long traceLow, long id, long request) {
        this.traceHigh = traceHigh;
        this.traceLow = traceLow;
        this.id = id;
        this.request = request;
    }

    /** `parent` is null for a request. */
    static Span begin(Span parent, String name) {
        long id = randomId();
        if (parent != null) {
            return new Span(parent.traceHigh, parent.traceLow, id, parent.request);
        }
        Span span = new Span(randomId(), randomId(), id, id);
        span.start = System.nanoTime();
        span.name = name;
        return span;
    }

    private static long randomId() {
        long id = ThreadLocalRandom.current().nextLong();
        return id != 0 ? id : 1;
    }

    /**
     * The id that {@code sampler --trace} takes, for the application's log.
     *
     * @return 32 hexadecimal digits, all zeros without the agent
     */
    public String traceId() {
        return hex(traceHigh) + hex(traceLow);
    }

    /**
     * This span's own id.
     *
     * @return 16 hexadecimal digits, all zeros without the agent
     */
    public String spanId() {
        return hex(id);
    }

    private static String hex(long bits) {
        String digits = Long.toHexString(bits);
        return "0000000000000000".substring(digits.length()).concat(digits);
    }

    /**
     * Changes the name, as when a request's route has become known. Its last name counts.
     *
     * @param name the new name; null is ignored
     */
    public void rename(String name) {
        if (name != null && id != 0) {
            this.name = name;
        }
    }

    /**
     * Puts the calling thread in this span, until it closes the result. This allocates nothing.
     *
     * @return the stay, never null
     */
    public Scope enter() {
        if (id != 0) {
            ThreadSpans.current().enter(this);
        }
        return scope;
    }

    /**
     * Carries this span to whichever thread runs a task.
     *
     * @param task the work
     * @return a task that does it within this span
     */
    public Runnable wrap(Runnable task) {
        Objects.requireNonNull(task, "task");
        return () -> {
            Scope stay = enter();
            try {
                task.run();
            } finally {
                stay.close();
            }
        };
    }

    /**
     * Carries this span to whichever thread runs a task.
     *
     * @param <T> the task's result
     * @param task the work
     * @return a task that does it within this span
     */
    public <T> Callable<T> wrap(Callable<T> task) {
        Objects.requireNonNull(task, "task");
        return () -> {
            Scope stay = enter();
            try {
                return task.call();
            } finally {
                stay.close();
            }
        };
    }

    /** Takes the thread that began this span out of it, while the span goes on elsewhere. */
    public void leave() {
        ThreadSpans spans = home;
        if (spans != null) {
            home = null;
            spans.leaveHome(this);
        }
    }

    /** Ends the span, and does {@link #leave}. Further calls do nothing. */
    @Override
    public void close() {
        leave();
        if (id != 0 && id == request && CLOSINGS.compareAndSet(this, 0, 1)) {
            SpanCells.endRequest(traceHigh, traceLow, id, System.nanoTime() - start, name);
        }
    }
}
