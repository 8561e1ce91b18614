import java.lang.management.ManagementFactory;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.management.ObjectName;

/**
 * Parks 50,000 virtual threads, and prints how many KiB the JVM has meanwhile taken from malloc for
 * its own records, which include JVMTI's. Needs JDK 21, and -XX:NativeMemoryTracking=summary.
 */
public class Multitude {
    static final int THREADS = 50_000;

    static long internalKiB() throws Exception {
        Object summary = ManagementFactory.getPlatformMBeanServer().invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"), "vmNativeMemory",
            new Object[] {new String[] {"summary"}}, new String[] {String[].class.getName()});
        Matcher part = Pattern.compile("(?:Internal|Serviceability) \\(reserved=(\\d+)KB")
                           .matcher(summary.toString());
        return part.results().mapToLong(each -> Long.parseLong(each.group(1))).sum();
    }

    public static void main(String[] args) throws Exception {
        long before = internalKiB();
        CountDownLatch started = new CountDownLatch(THREADS);
        for (int i = 0; i < THREADS; i++) {
            Thread.startVirtualThread(() -> {
                started.countDown();
                LockSupport.park();
            });
        }
        started.await();
        System.out.println("before=" + before + " after=" + internalKiB());
    }
}
