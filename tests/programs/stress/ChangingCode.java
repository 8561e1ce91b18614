import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Scenarios in which the JVM frees or rebuilds what a stack's frames refer to. */
final class ChangingCode {
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle ASSUMPTION = SITE.dynamicInvoker();

    /** Redefined with other digits in its text, and so with another constant pool. */
    static final class Edited {
        static long outer(int depth) {
            return depth == 0 ? inner() : outer(depth - 1) + 1;
        }

        static long inner() {
            long sum = 0;
            for (int i = 0; i < 500; i++) {
                sum += "edition 1000000".length() ^ i;
            }
            return sum;
        }
    }

    private final String doomed = Churn.readClassFile();
    private final String edited;
    private int count;

    ChangingCode() throws Exception {
        byte[] bytes = Files.readAllBytes(
            Paths.get(Edited.class.getResource("ChangingCode$Edited.class").toURI()));
        edited = new String(bytes, StandardCharsets.ISO_8859_1);
    }

    Object unload() throws Exception {
        int runs = 0;
        for (int i = 0; i < 40; i++) {
            Runnable code = new Churn.Loader().instantiate(Churn.renamed(doomed, ++count));
            for (int run = 0; run < 1 + i % 8 * 8; run++, runs++) {
                code.run();
            }
        }
        System.gc();
        return runs;
    }

    Object redefine() throws Exception {
        return Stress.inParallel(ChangingCode::callEdited, this::edit);
    }

    private static long callEdited() {
        long sum = 0;
        for (int i = 0; i < 3000; i++) {
            sum += Edited.outer(i % 40);
        }
        return sum;
    }

    private int edit() throws InterruptedException {
        int errors = 0;
        for (int i = 0; i < 3; i++) {
            String next = edited.replace("1000000", Integer.toString(1_000_000 + ++count));
            errors += Hostile.redefine(Edited.class, next.getBytes(StandardCharsets.ISO_8859_1));
            Thread.sleep(1);
        }
        if (count % 30 == 0) {
            System.gc();
        }
        return errors;
    }

    /** With {@code breaks}, each compiled frame above the last is rebuilt on the way back. */
    static long descend(int depth, boolean breaks) {
        try {
            if (depth == 0 && breaks) {
                SITE.setTarget(MethodHandles.constant(int.class, 1));
            }
            // The array and its lock exist only once the frame has been deoptimised.
            long[] unescaped = {depth};
            synchronized (unescaped) {
                long below = depth == 0 ? 0 : inlined(depth, breaks);
                return below + unescaped[0] + (int)ASSUMPTION.invokeExact();
            }
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    static long inlined(int depth, boolean breaks) {
        return descend(depth - 1, breaks);
    }

    static long descendOften() {
        long sum = 0;
        for (int i = 1; i <= 1000; i++) {
            sum += descend(i == 1000 ? 1500 : 30, i == 1000);
        }
        return sum;
    }

    static Object deoptimise() throws Exception {
        return Stress.inParallel(ChangingCode::descendOften, ChangingCode::descendOften);
    }
}
