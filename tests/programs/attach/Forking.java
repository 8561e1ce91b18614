import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Runs a command, as JMH runs its forks. The first argument says what that inherits: "nothing",
 * "environment", or "arguments too".
 */
public class Forking {
    public static void main(String[] args) throws Exception {
        List<String> command = new ArrayList<>(Arrays.asList(args).subList(1, args.length));
        if (args[0].equals("arguments too")) {
            command.addAll(1, ManagementFactory.getRuntimeMXBean().getInputArguments());
        }
        ProcessBuilder fork = new ProcessBuilder(command).inheritIO();
        if (args[0].equals("nothing")) {
            fork.environment().clear();
        }
        System.exit(fork.start().waitFor());
    }
}
