package sampler;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * Lets an application label its work, mark its requests, and start, dump and stop profiles. Without
 * the agent, every call does nothing. Any thread may call these methods.
 */
public final class Sampler {
    private Sampler() {}

    /**
     * Adds a label to the calling thread's samples until the result is closed.
     *
     * <pre>{@code
     * try (Label label = Sampler.label("endpoint", "/cart")) {
     *     handle(request);
     * }
     * }</pre>
     *
     * <p>An inner label hides an outer one with the same key. Keys are cut to 64 bytes and values
     * to 128. A thread has room for 16 labels and 496 bytes; further labels have no effect.
     *
     * @param key the label's name; if null or empty, the label has no effect
     * @param value its value; if null, the label has no effect
     * @return the label, never null
     */
    public static Label label(String key, String value) {
        ByteBuffer blocks = Agent.blocks();
        if (blocks == null || key == null || value == null || key.isEmpty()) {
            return Label.NONE;
        }
        return ThreadLabels.current().open(blocks, key, value);
    }

    /**
     * Begins a span, and ties the calling thread's samples to it until it is closed. If the thread
     * is in no other span, this is a request, which {@code sampler spans} and {@code sampler why}
     * know by its name.
     *
     * <pre>{@code
     * try (Span span = Sampler.span("GET /cart/{id}")) {
     *     pool.submit(span.wrap(this::loadCart)).get();
     * }
     * }</pre>
     *
     * @param name what kind of work it is, with no ids in it; cut to 128 characters. If null, the
     *     span has no effect
     * @return the span, never null
     */
    public static Span span(String name) {
        return name != null && SpanCells.tryOpen() ? ThreadSpans.current().begin(name) : Span.NONE;
    }

    /**
     * Tells whether the other calls have any effect.
     *
     * @return whether the agent is in this JVM
     */
    public static boolean isAvailable() {
        return Agent.isLoaded();
    }

    /**
     * Starts a profile, beside any that are running.
     *
     * @param options as for {@code -agentpath}, such as {@code "wall=20ms,file=%e.html"}
     * @return the running profile, never null
     * @throws IllegalArgumentException if an option is wrong
     * @throws IllegalStateException if it cannot start, as when its file cannot be written
     */
    public static Recording start(String options) {
        byte[] text = options.getBytes(StandardCharsets.UTF_8);
        return Agent.isLoaded() ? new Recording(Agent.start(text)) : Recording.NONE;
    }

    /**
     * Does {@link Recording#dump} for every running profile, however it was started.
     *
     * @throws IllegalStateException if one cannot be written
     */
    public static void dump() {
        if (Agent.isLoaded()) {
            Agent.dump(Agent.EVERY_SESSION);
        }
    }

    /**
     * Does {@link Recording#stop} for every running profile, however it was started.
     *
     * @throws IllegalStateException if one cannot be written
     */
    public static void stop() {
        if (Agent.isLoaded()) {
            Agent.stop(Agent.EVERY_SESSION);
        }
    }
}
