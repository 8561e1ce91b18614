package sampler.jmh;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.openjdk.jmh.infra.BenchmarkParams;

/** The files of one benchmark with one set of parameters, summed over its forks. */
final class BenchmarkProfile {
    private static final int LONGEST_NAME = 200;
    private static final String SHOWN_METHODS = "10";
    private static final Pattern EVENT_FILE = Pattern.compile(".*\\.([^.]+)\\.collapsed\\.gz");

    final Installation installation;
    private final Path stem;
    private final Path workspace;
    private final List<String> measuredFolders = new ArrayList<>();
    private final SortedSet<String> events =
        new TreeSet<>(Comparator.comparing((String event) -> !event.equals("cpu"))
                          .thenComparing(String::valueOf));
    private int forks;

    BenchmarkProfile(Installation installation, Path output, String name) throws IOException {
        this.installation = installation;
        stem = Files.createDirectories(output).toAbsolutePath().resolve(name);
        workspace = Installation.temporaryFolder();
    }

    /** Parameters are any text, and two that differ must not share a file. */
    static String nameOf(BenchmarkParams benchmark) {
        StringBuilder text = new StringBuilder(benchmark.getBenchmark());
        text.append('-').append(benchmark.getMode().shortLabel());
        for (String key : benchmark.getParamsKeys()) {
            text.append('-').append(key).append('=').append(benchmark.getParam(key));
        }
        StringBuilder name = new StringBuilder();
        for (byte unit : text.toString().getBytes(StandardCharsets.UTF_8)) {
            boolean isPlain =
                unit > 0 && (Character.isLetterOrDigit(unit) || "._-=".indexOf(unit) >= 0);
            name.append(isPlain ? Character.toString((char)unit) : String.format("+%02x", unit));
        }
        return name.length() <= LONGEST_NAME
            ? name.toString()
            : String.format("%s~%08x", name.substring(0, LONGEST_NAME), name.toString().hashCode());
    }

    /** JMH may ask for a fork's options more than once, so this counts nothing. */
    Path nextForkFolder() {
        return workspace.resolve("fork" + forks);
    }

    /** Writes the files anew after each fork, so that a run that is cut short leaves some. */
    List<HotMethods> endFork(BenchmarkParams benchmark) throws IOException {
        Path folder = nextForkFolder();
        if (forks++ < benchmark.getWarmupForks() || !Files.isDirectory(folder)) {
            return Collections.emptyList();
        }
        measuredFolders.add(folder.toString());
        try (DirectoryStream<Path> files = Files.newDirectoryStream(folder)) {
            for (Path file : files) {
                Matcher name = EVENT_FILE.matcher(file.getFileName().toString());
                if (name.matches()) {
                    events.add(name.group(1));
                }
            }
        }
        return Collections.singletonList(new HotMethods(forks, writeFiles()));
    }

    private String writeFiles() throws IOException {
        StringBuilder report = new StringBuilder();
        for (String event : events) {
            String infix = event.equals(events.first()) ? "" : "." + event;
            run("merge", "-e", event, "-o", stem + infix + ".collapsed.gz");
            run("flame", "-e", event, "-o", stem + infix + ".html");
            report.append(run("top", "-e", event, "-n", SHOWN_METHODS));
            report.append("Flame graph: ").append(stem).append(infix).append(".html\n\n");
        }
        return report.toString();
    }

    private String run(String... arguments) throws IOException {
        List<String> all = new ArrayList<>(Arrays.asList(arguments));
        all.addAll(measuredFolders);
        return installation.run(all);
    }
}
