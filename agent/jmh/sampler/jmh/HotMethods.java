package sampler.jmh;

import java.util.Collections;
import java.util.Comparator;
import org.openjdk.jmh.results.AggregationPolicy;
import org.openjdk.jmh.results.Aggregator;
import org.openjdk.jmh.results.Result;
import org.openjdk.jmh.results.ResultRole;

/** The text in JMH's report. Each fork's covers the earlier forks too, so the last one counts. */
public final class HotMethods extends Result<HotMethods> {
    private static final long serialVersionUID = 1;

    private final int fork;
    private final String text;

    HotMethods(int fork, String text) {
        super(ResultRole.SECONDARY, "sampler", of(Double.NaN), "---", AggregationPolicy.AVG);
        this.fork = fork;
        this.text = text;
    }

    @Override
    protected Aggregator<HotMethods> getThreadAggregator() {
        return results -> Collections.max(results, Comparator.comparingInt(result -> result.fork));
    }

    @Override
    protected Aggregator<HotMethods> getIterationAggregator() {
        return getThreadAggregator();
    }

    @Override
    public String toString() {
        return "(text only)";
    }

    @Override
    public String extendedInfo() {
        return text;
    }
}
