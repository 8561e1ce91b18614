import java.net.URL;
import java.net.URLClassLoader;

/** Runs a method in many class loaders, has them all unloaded, and goes on as Resident. */
public class Discards {
    public static void brief() {}

    public static void main(String[] args) throws Exception {
        URL[] path = {Discards.class.getProtectionDomain().getCodeSource().getLocation()};
        for (int i = 0; i < 40; i++) {
            try (URLClassLoader loader = new URLClassLoader(path, null)) {
                loader.loadClass("Discards").getMethod("brief").invoke(null);
            }
        }
        System.gc();
        Resident.main(args);
    }
}
