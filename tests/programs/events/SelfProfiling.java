import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import sampler.Recording;
import sampler.Sampler;

/** Starts, dumps and stops its own profiles, and prints what was refused. */
public class SelfProfiling {
    static void before() {
        Burn.millis(100);
    }

    static void early() {
        Burn.millis(100);
    }

    static void late() {
        Burn.millis(100);
    }

    static void after() {
        Burn.millis(100);
    }

    static void tryToStart(String options) {
        try {
            Sampler.start(options).stop();
        } catch (RuntimeException refusal) {
            System.out.println(refusal);
        }
    }

    public static void main(String[] args) throws IOException {
        before();
        try (Recording recording = Sampler.start("file=whole.collapsed,interval=2ms")) {
            early();
            recording.dump();
            if (Sampler.isAvailable()) {
                Files.copy(Paths.get("whole.collapsed"), Paths.get("dumped.collapsed"));
            }
            late();
        }
        Sampler.start("file=last.collapsed,interval=2ms");
        after();
        Sampler.dump();
        Sampler.stop();
        before();
        tryToStart("intervall=1ms");
        tryToStart("file=/dev/null/profile.collapsed");
    }
}
