import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/**
 * Loads, runs and drops a class again and again, then prints the resident size.
 *
 * <p>Arguments: the number of classes, and "distinct" to give each its own name. Then the odd ones
 * run under {@code Churn.runOdd} and the even ones under {@code Churn.runEven}, which exposes a
 * name left over from another class.
 */
public class Churn {
    private static final String TEMPLATE = "Churn$Doomed0000000";
    private static final int CLASSES_BETWEEN_COLLECTIONS = 2000;

    public static class Doomed0000000 implements Runnable {
        static volatile long sink;

        @Override
        public void run() {
            long value = sink;
            for (int i = 0; i < 3000; i++) {
                value = value * 31 + i;
            }
            sink = value;
        }

        // Methods that never run still cost memory in a profiler that gives each an id.
        void unused1() {}
        void unused2() {}
        void unused3() {}
        void unused4() {}
        void unused5() {}
        void unused6() {}
        void unused7() {}
        void unused8() {}
    }

    static class Loader extends ClassLoader {
        Runnable instantiate(String classFile) throws ReflectiveOperationException {
            byte[] bytes = classFile.getBytes(StandardCharsets.ISO_8859_1);
            Class<?> doomed = defineClass(null, bytes, 0, bytes.length);
            return (Runnable)doomed.getDeclaredConstructor().newInstance();
        }
    }

    static void runOdd(Runnable doomed) {
        doomed.run();
    }

    static void runEven(Runnable doomed) {
        doomed.run();
    }

    /** One character for each byte, so that the name in it is easy to replace. */
    static String readClassFile() throws Exception {
        Path path = new File(Churn.class.getResource(TEMPLATE + ".class").toURI()).toPath();
        return new String(Files.readAllBytes(path), StandardCharsets.ISO_8859_1);
    }

    /** Keeps the name's length, so that the class file stays valid. */
    static String renamed(String classFile, int number) {
        String digits = Integer.toString(number);
        String name = TEMPLATE.substring(0, TEMPLATE.length() - digits.length()).concat(digits);
        return classFile.replace(TEMPLATE, name);
    }

    static String residentKib() throws Exception {
        return Files.readAllLines(Paths.get("/proc/self/status"))
            .stream()
            .filter(line -> line.startsWith("VmRSS"))
            .findFirst()
            .get()
            .replaceAll("\\D", "");
    }

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        boolean distinct = args.length > 1 && args[1].equals("distinct");
        String classFile = readClassFile();
        for (int n = 1; n <= count; n++) {
            Runnable doomed =
                new Loader().instantiate(distinct ? renamed(classFile, n) : classFile);
            if (n % 2 == 1) {
                runOdd(doomed);
            } else {
                runEven(doomed);
            }
            if (n % CLASSES_BETWEEN_COLLECTIONS == 0) {
                System.gc();
            }
        }
        System.out.println("resident_kib=" + residentKib());
    }
}
