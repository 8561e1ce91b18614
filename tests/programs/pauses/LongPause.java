import java.lang.management.ManagementFactory;

/**
 * Starts a pause that does not end: one thread never reaches a safepoint. It needs C2 and -Xbatch.
 */
public class LongPause {
    static volatile long sink;

    static long count(int rounds) {
        long sum = 1;
        for (int i = 0; i < rounds; i++) {
            for (int k = 0; k < 40; k++)
                sum = sum * sum % (i | 3) + k;
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20_000; i++)
            sink = count(2);
        ManagementFactory.getThreadMXBean().dumpAllThreads(false, false);
        new Thread(() -> sink = count(Integer.MAX_VALUE - 1)).start();
        Thread.sleep(300);
        System.out.println("ready");
        ManagementFactory.getThreadMXBean().dumpAllThreads(false, false);
    }
}
