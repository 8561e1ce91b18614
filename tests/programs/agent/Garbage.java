/** Keeps the collector and the compilers busy. */
public class Garbage {
    static final Object[] KEPT = new Object[500_000];

    public static void main(String[] args) {
        for (int i = 0; i < KEPT.length; i++) {
            KEPT[i] = String.format("%d", i % 1000);
        }
        for (int i = 0; i < 5; i++) {
            System.gc();
        }
    }
}
