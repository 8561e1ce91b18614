import java.util.concurrent.Semaphore;

/** A thread works under three names: its first, one that it takes, and one that it is given. */
public class Renamed {
    static void asCreated() {
        Burn.millis(150);
    }

    static void asChosen() {
        Burn.millis(150);
    }

    static void asGiven() {
        Burn.millis(150);
    }

    public static void main(String[] args) throws InterruptedException {
        Semaphore awaitsName = new Semaphore(0);
        Semaphore hasName = new Semaphore(0);
        Thread worker = new Thread(() -> {
            asCreated();
            Thread.currentThread().setName("chosen \u00e9\u4e16");
            asChosen();
            awaitsName.release();
            hasName.acquireUninterruptibly();
            asGiven();
        }, "a name that is too long for the kernel");
        worker.start();
        awaitsName.acquire();
        worker.setName("given");
        hasName.release();
        worker.join();
    }
}
