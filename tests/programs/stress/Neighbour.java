import java.io.FileInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;

/**
 * Does one thing to its own process that a profiler must live with, between two spells of work.
 *
 * <p>Arguments: the thing, CPU seconds for each spell, and the library built from neighbour.c.
 */
public class Neighbour {
    static volatile Object sink;

    static native void exit(int status);

    static native void crash();

    /** Replaces the process with a shell that works for a moment and then prints "replaced". */
    static native void exec();

    /** Puts a pipe in place of each descriptor that is not a regular file. */
    static native void takeDescriptors();

    /** Returns how many of those pipes no longer hold exactly what was put in. */
    static native int countDisturbedPipes();

    /** Returns how often signals made poll() start again. */
    static native int pollFor(int millis);

    static void work(String seconds) {
        CpuBudget budget = CpuBudget.ofThread(seconds);
        while (budget.remains()) {
            synchronized (Neighbour.class) {
                sink = new StringBuilder("neighbour").reverse().toString();
            }
        }
    }

    static void before(String seconds) {
        work(seconds);
    }

    static void after(String seconds) {
        work(seconds);
    }

    static void waitWithTimeouts() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            socket.setSoTimeout(500);
            long start = System.nanoTime();
            try {
                socket.accept();
            } catch (SocketTimeoutException expected) {
                System.out.println("accept_millis=" + (System.nanoTime() - start) / 1_000_000);
            }
        }
        System.out.println("interruptions=" + pollFor(500));
    }

    static void starveOfDescriptors(String seconds) throws IOException {
        List<FileInputStream> files = new ArrayList<>();
        try {
            while (true) {
                files.add(new FileInputStream("/dev/null"));
            }
        } catch (IOException expected) {
            work(seconds);
        }
        for (FileInputStream file : files) {
            file.close();
        }
    }

    /** Other threads are in the middle of their work when the process ends. */
    static void endOnRequest(String way) throws IOException {
        for (int i = 0; i < 2; i++) {
            Thread worker = new Thread(() -> work("1000"));
            worker.setDaemon(true);
            worker.start();
        }
        System.out.println("ready");
        System.in.read();
        if (way.equals("exit")) {
            System.exit(3);
        } else if (way.equals("halt")) {
            Runtime.getRuntime().halt(3);
        } else if (way.equals("native_exit")) {
            exit(3);
        } else if (way.equals("crash")) {
            crash();
        } else if (way.equals("exec")) {
            exec();
        }
    }

    public static void main(String[] args) throws IOException {
        System.load(args[2]);
        before(args[1]);
        switch (args[0]) {
        case "work":
            break;
        case "pause":
            System.out.println("ready");
            System.in.read();
            break;
        case "timeouts":
            waitWithTimeouts();
            break;
        case "no_descriptors":
            starveOfDescriptors("1.5");
            break;
        case "take_descriptors":
            takeDescriptors();
            System.out.println("ready");
            System.in.read();
            after(args[1]);
            System.out.println("disturbed=" + countDisturbedPipes());
            return;
        default:
            endOnRequest(args[0]);
            return;
        }
        after(args[1]);
        System.out.println("done");
    }
}
