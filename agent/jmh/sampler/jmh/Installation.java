package sampler.jmh;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** The agent and the command: those that came with this jar, or else the copies inside it. */
final class Installation {
    private static Installation unpacked;

    final Path agent;
    private final Path command;

    private Installation(Path agent, Path command) {
        this.agent = agent.toAbsolutePath().normalize();
        this.command = command.toAbsolutePath().normalize();
    }

    /** `home` is a build folder or an installation's prefix; null to look around the jar. */
    static synchronized Installation find(Path home) throws IOException {
        Installation found = in(home != null ? home : jarFolder());
        if (found == null && home != null) {
            throw new IOException("home=" + home + " has no libsampler.so with its command");
        }
        if (found == null) {
            found = in(jarFolder().resolve("../.."));
        }
        if (found == null && unpacked == null) {
            Path folder = temporaryFolder();
            unpacked = new Installation(unpack("libsampler.so", folder), unpack("sampler", folder));
        }
        return found != null ? found : unpacked;
    }

    private static Installation in(Path home) {
        Installation[] layouts = {
            new Installation(home.resolve("libsampler.so"), home.resolve("sampler")),
            new Installation(home.resolve("lib/sampler/libsampler.so"),
                             home.resolve("bin/sampler"))};
        for (Installation layout : layouts) {
            if (Files.isRegularFile(layout.agent) && Files.isRegularFile(layout.command)) {
                return layout;
            }
        }
        return null;
    }

    private static Path jarFolder() throws IOException {
        try {
            return Paths
                .get(Installation.class.getProtectionDomain().getCodeSource().getLocation().toURI())
                .getParent();
        } catch (URISyntaxException problem) {
            throw new IOException(problem);
        }
    }

    private static Path unpack(String name, Path folder) throws IOException {
        String cpu = System.getProperty("os.arch");
        String platform =
            System.getProperty("os.name") + "-" + (cpu.equals("amd64") ? "x86_64" : cpu);
        Path file = folder.resolve(name);
        try (InputStream bytes = Installation.class.getResourceAsStream(platform + "/" + name)) {
            if (bytes == null) {
                throw new IOException("this jar holds no agent for " + platform +
                                      "; give the folder of one as home=PATH");
            }
            Files.copy(bytes, file);
        }
        if (!file.toFile().setExecutable(true)) {
            throw new IOException("cannot make " + file + " executable");
        }
        return file;
    }

    /** It is removed when JMH ends. */
    static Path temporaryFolder() throws IOException {
        Path folder = Files.createTempDirectory("sampler-jmh");
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
            } catch (IOException problem) {
                System.err.println("sampler: cannot remove " + folder + ": " + problem);
            }
        }));
        return folder;
    }

    /** Returns what the command prints, and throws that if it fails. */
    String run(List<String> arguments) throws IOException {
        List<String> line = new ArrayList<>(arguments);
        line.add(0, command.toString());
        Path printed = Files.createTempFile("sampler-jmh", ".txt");
        try {
            ProcessBuilder builder = new ProcessBuilder(line).redirectErrorStream(true);
            int status = builder.redirectOutput(printed.toFile()).start().waitFor();
            String text = new String(Files.readAllBytes(printed), StandardCharsets.UTF_8);
            if (status != 0) {
                throw new IOException(text.trim());
            }
            return text;
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            throw new IOException(interruption);
        } finally {
            Files.delete(printed);
        }
    }
}
