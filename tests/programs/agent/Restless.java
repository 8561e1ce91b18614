/** Returns from main while daemon threads keep renaming themselves. */
public class Restless {
    static void rename() {
        while (true) {
            Thread.currentThread().setName("restless");
        }
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < 4; i++) {
            Thread thread = new Thread(Restless::rename);
            thread.setDaemon(true);
            thread.start();
        }
        Thread.sleep(100);
    }
}
