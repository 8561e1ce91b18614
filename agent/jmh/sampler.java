import org.openjdk.jmh.profile.ProfilerException;
import sampler.jmh.SamplerProfiler;

/**
 * JMH finds a profiler that is not its own by its class's name, so this is {@code -prof sampler}.
 */
public final class sampler extends SamplerProfiler {
    /** For JMH's list of profilers. */
    public sampler() throws ProfilerException {
        this("");
    }

    public sampler(String options) throws ProfilerException {
        super(options);
    }
}
