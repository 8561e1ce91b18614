import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Paths;
import javax.script.ScriptEngineManager;

/**
 * Runs a script.
 *
 * <p>Arguments: the script engine's name, the file.
 */
public class Script {
    public static void main(String[] args) throws Exception {
        try (Reader script = Files.newBufferedReader(Paths.get(args[1]))) {
            new ScriptEngineManager().getEngineByName(args[0]).eval(script);
        }
    }
}
