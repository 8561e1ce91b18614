import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.BooleanSupplier;

/**
 * Redefines the class Victim while {@code Victim.outer} is on the stack. That call goes on in the
 * old version, and calls the new version of {@code Victim.inner}.
 *
 * <p>Arguments: the library built from redefine.c, the new class file, CPU seconds.
 */
public class Redefine {
    static native int redefine(Class<?> victim, byte[] classFile);

    static BooleanSupplier redefineThenCountDown(String classFile, String seconds)
        throws Exception {
        int error = redefine(Class.forName("Victim"), Files.readAllBytes(Paths.get(classFile)));
        if (error != 0) {
            throw new AssertionError("JVMTI error " + error);
        }
        System.gc(); // frees whatever of the old version is not in use
        return CpuBudget.ofThread(seconds)::remains;
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        Class.forName("Victim")
            .getDeclaredMethod("outer", String[].class)
            .invoke(null, (Object)args);
    }
}
