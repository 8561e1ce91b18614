import java.util.concurrent.CountDownLatch;

/** So many virtual threads wait about 45 frames deep, until a line of input comes. Needs JDK 21. */
public class ParkedCrowd {
    static int layer(int depth, CountDownLatch arrived, CountDownLatch end) {
        if (depth > 0) {
            return layer(depth - 1, arrived, end) + 1;
        }
        arrived.countDown();
        try {
            end.await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        return 0;
    }

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        CountDownLatch arrived = new CountDownLatch(count);
        CountDownLatch end = new CountDownLatch(1);
        for (int i = 0; i < count; i++) {
            Thread.startVirtualThread(() -> layer(30, arrived, end));
        }
        arrived.await();
        System.gc();
        System.out.println("parked");
        System.in.read();
    }
}
