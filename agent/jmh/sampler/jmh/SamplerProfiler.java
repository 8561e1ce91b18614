package sampler.jmh;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.openjdk.jmh.infra.BenchmarkParams;
import org.openjdk.jmh.infra.IterationParams;
import org.openjdk.jmh.profile.ExternalProfiler;
import org.openjdk.jmh.profile.InternalProfiler;
import org.openjdk.jmh.profile.ProfilerException;
import org.openjdk.jmh.results.BenchmarkResult;
import org.openjdk.jmh.results.IterationResult;
import org.openjdk.jmh.runner.IterationType;
import sampler.Recording;
import sampler.Sampler;

/**
 * Profiles the measured iterations of each benchmark. JMH makes one of these in its own JVM, which
 * puts the agent in each fork and gathers the results, and one in each fork, which records.
 */
public class SamplerProfiler implements ExternalProfiler, InternalProfiler {
    private static final String FOLDER_PROPERTY = "sampler.jmh.folder";
    private static final String ONE_WINDOW = "loop=36500d,maxsize=0,maxage=0";
    private static final List<String> OURS_TO_SET = Arrays.asList("file", "loop", "timeout");

    private final List<String> agentOptions = new ArrayList<>();
    private final Map<String, BenchmarkProfile> profiles = new HashMap<>();
    private Path output = Paths.get("sampler-jmh");
    private Path home;
    private Recording recording;

    /**
     * Reads the options.
     *
     * @param options {@code dir}, {@code home} and the agent's own, between semicolons or commas
     * @throws ProfilerException if one has no place here
     */
    public SamplerProfiler(String options) throws ProfilerException {
        for (String option : options.split("[;,]")) {
            String[] parts = option.trim().split("=", 2);
            boolean hasValue = parts.length == 2 && !parts[1].isEmpty();
            if (parts[0].equals("dir") && hasValue) {
                output = Paths.get(parts[1]);
            } else if (parts[0].equals("home") && hasValue) {
                home = Paths.get(parts[1]);
            } else if (OURS_TO_SET.contains(parts[0])) {
                throw new ProfilerException("-prof sampler takes no '" + parts[0] +
                                            "': it writes each benchmark's files under dir=PATH");
            } else if (!parts[0].isEmpty()) {
                agentOptions.add(option.trim());
            }
        }
        // An event that cannot be had is then an error, not a missing file.
        agentOptions.add("strict");
    }

    @Override
    public String getDescription() {
        return "sampler: flame graphs of CPU time, wall time, allocation and locks";
    }

    private BenchmarkProfile profileOf(BenchmarkParams benchmark) {
        return profiles.computeIfAbsent(BenchmarkProfile.nameOf(benchmark), name -> {
            try {
                return new BenchmarkProfile(Installation.find(home), output, name);
            } catch (IOException problem) {
                throw new UncheckedIOException("sampler cannot start: " + problem, problem);
            }
        });
    }

    @Override
    public Collection<String> addJVMInvokeOptions(BenchmarkParams benchmark) {
        return Collections.emptyList();
    }

    /** The agent gets the options now too, so that a wrong one shows before the warm-up. */
    @Override
    public Collection<String> addJVMOptions(BenchmarkParams benchmark) {
        BenchmarkProfile profile = profileOf(benchmark);
        return Arrays.asList("-agentpath:" + profile.installation.agent + "=standby," +
                                 String.join(",", agentOptions),
                             "-D" + FOLDER_PROPERTY + "=" + profile.nextForkFolder());
    }

    @Override
    public void beforeTrial(BenchmarkParams benchmark) {}

    @Override
    public Collection<HotMethods> afterTrial(BenchmarkResult result, long pid, File out, File err) {
        try {
            return profileOf(result.getParams()).endFork(result.getParams());
        } catch (IOException problem) {
            throw new UncheckedIOException("sampler wrote no profile: " + problem, problem);
        }
    }

    @Override
    public boolean allowPrintOut() {
        return true;
    }

    @Override
    public boolean allowPrintErr() {
        return true;
    }

    @Override
    public void beforeIteration(BenchmarkParams benchmark, IterationParams iteration) {
        String folder = System.getProperty(FOLDER_PROPERTY);
        if (folder == null || !Sampler.isAvailable()) {
            throw new IllegalStateException("-prof sampler needs a forked JVM: use -f 1 or more");
        }
        if (iteration.getType() == IterationType.MEASUREMENT) {
            recording = Sampler.start(String.join(",", agentOptions) + "," + ONE_WINDOW +
                                      ",dir=" + folder.replace("%", "%%"));
        }
    }

    @Override
    public Collection<HotMethods>
    afterIteration(BenchmarkParams benchmark, IterationParams iteration, IterationResult result) {
        if (recording != null) {
            recording.stop();
            recording = null;
        }
        return Collections.emptyList();
    }
}
