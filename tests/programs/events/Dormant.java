import java.util.concurrent.Phaser;

/**
 * Many threads allocate 16 bytes between one collection and the next, so that their allocation
 * buffers are thrown away nearly empty. One other allocates in earnest, and prints how much.
 */
public class Dormant {
    static final int THREADS = 50;
    static final int ROUNDS = 8;
    static volatile Object sink;

    static void work(Phaser phaser) {
        for (int round = 0; round < ROUNDS; round++) {
            sink = new Object();
            phaser.arriveAndAwaitAdvance();
        }
    }

    static void churn() {
        for (int i = 0; i < 100_000; i++) {
            sink = new byte[1008];
        }
        System.out.println("churn=" + 100_000 * 1024);
    }

    public static void main(String[] args) {
        Phaser phaser = new Phaser(THREADS) {
            @Override
            protected boolean onAdvance(int phase, int parties) {
                System.gc();
                return false;
            }
        };
        for (int i = 0; i < THREADS; i++) {
            new Thread(() -> work(phaser)).start();
        }
        churn();
    }
}
