/** Keeps one thread busy until standard input ends. */
public class Spinner {
    static volatile long sink;

    static long step(long value) {
        return value * 31 + 1;
    }

    static void spin() {
        for (;;) {
            sink = step(sink);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread thread = new Thread(Spinner::spin);
        thread.setDaemon(true);
        thread.start();
        System.out.println("ready");
        while (System.in.read() >= 0) {
        }
    }
}
