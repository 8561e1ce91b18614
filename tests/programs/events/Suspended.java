/**
 * Suspends threads as they start and as they rename themselves, as a debugger might, and meanwhile
 * runs other threads.
 */
public class Suspended {
    static volatile boolean isOver;
    static volatile boolean mayEnd;

    static void awaitLeave() {
        while (!mayEnd) {
            Thread.yield();
        }
    }

    static void rename() {
        while (!isOver) {
            Thread.currentThread().setName("renamed");
        }
    }

    static void runBeside(Thread suspended) throws Exception {
        Thread.class.getMethod("suspend").invoke(suspended);
        Thread other = new Thread();
        other.start();
        other.join(20_000);
        if (other.isAlive()) {
            System.out.println("a new thread waits for the suspended one");
            Runtime.getRuntime().halt(1);
        }
        Thread.class.getMethod("resume").invoke(suspended);
    }

    public static void main(String[] args) throws Exception {
        Thread renaming = new Thread(Suspended::rename);
        renaming.start();
        for (int i = 0; i < 100; i++) {
            runBeside(renaming);
            Thread.sleep(1);
        }
        isOver = true;
        for (int i = 0; i < 100; i++) {
            // One that was suspended as it ended would hold its group's monitor.
            mayEnd = false;
            Thread starting = new Thread(Suspended::awaitLeave);
            starting.start();
            runBeside(starting);
            mayEnd = true;
            starting.join();
        }
    }
}
