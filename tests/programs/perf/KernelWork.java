import java.io.FileInputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Makes the kernel work for it in three ways, and prints what the kernel counted of each. */
public class KernelWork {
    static final List<ByteBuffer> kept = new ArrayList<>();

    static long cpuNanos() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void readRandom(long millis) throws IOException {
        byte[] bytes = new byte[1 << 13];
        long end = cpuNanos() + millis * 1_000_000;
        try (FileInputStream random = new FileInputStream("/dev/urandom")) {
            while (cpuNanos() < end) {
                for (int i = 0; i < 20; i++) {
                    random.read(bytes);
                }
            }
        }
    }

    /** Too small for huge pages. */
    static void touchPages() {
        for (int i = 0; i < 300; i++) {
            kept.add(ByteBuffer.allocateDirect(256 << 10));
        }
    }

    static void nap() {
        for (int i = 0; i < 1500; i++) {
            LockSupport.parkNanos(200_000);
        }
    }

    static long minorFaults() throws IOException {
        String stat = new String(Files.readAllBytes(Paths.get("/proc/thread-self/stat")));
        return Long.parseLong(stat.substring(stat.lastIndexOf(')') + 2).split(" ")[7]);
    }

    public static void main(String[] args) throws IOException {
        cpuNanos();
        readRandom(Long.parseLong(args[0]));
        long before = minorFaults();
        touchPages();
        System.out.println("faults=" + (minorFaults() - before));
        nap();
    }
}
