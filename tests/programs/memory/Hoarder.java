/** Keeps 48 MB in small arrays, and makes as much garbage. */
public class Hoarder {
    static final Object[] KEPT = new Object[600_000];
    static volatile Object garbage;

    static void keep(int place) {
        KEPT[place] = new byte[64];
    }

    public static void main(String[] args) {
        for (int i = 0; i < KEPT.length; i++) {
            keep(i);
            garbage = new byte[64];
        }
        System.gc();
    }
}
