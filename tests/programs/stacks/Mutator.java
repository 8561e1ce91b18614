import java.lang.ref.WeakReference;

/**
 * Rewires a large web of objects, so that time goes to allocation and the collector's barriers.
 *
 * <p>Arguments: CPU seconds.
 */
public class Mutator {
    static final class Cell {
        Cell next;
        WeakReference<Cell> weak;
        Object[] payload;
    }

    static final Cell[] CELLS = new Cell[100_000];
    static int random = 1;

    static int pick() {
        random = random * 1664525 + 1013904223;
        return (random >>> 8) % CELLS.length;
    }

    static void replace() {
        int index = pick();
        Cell cell = new Cell();
        cell.payload = new Object[16];
        CELLS[index].next = null;
        CELLS[index] = cell;
        if (index % 64 == 0) {
            cell.weak = new WeakReference<>(CELLS[pick()]);
        }
    }

    static void link() {
        Cell cell = CELLS[pick()];
        cell.next = cell.weak != null ? cell.weak.get() : CELLS[pick()];
        System.arraycopy(CELLS[pick()].payload, 0, cell.payload, 0, cell.payload.length);
    }

    static void mutate() {
        for (int i = 0; i < 1000; i++) {
            replace();
            link();
        }
    }

    public static void main(String[] args) {
        for (int i = 0; i < CELLS.length; i++) {
            CELLS[i] = new Cell();
            CELLS[i].payload = new Object[16];
        }
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        while (budget.remains()) {
            mutate();
        }
    }
}
