/** Makes calls with too many targets to inline, through an interface and a class. Args: seconds. */
public class Dispatch {
    interface Sided {
        int sides();
    }

    static class Shape implements Sided {
        public int sides() {
            return 0;
        }
    }

    static class Triangle extends Shape {
        public int sides() {
            return 3;
        }
    }

    static class Square extends Shape {
        public int sides() {
            return 4;
        }
    }

    static final Shape[] SHAPES = {new Shape(), new Triangle(), new Square()};
    static final Sided[] SIDED = {new Shape(), new Triangle(), new Square(), () -> 5};
    static volatile int sink;

    static void throughInterface() {
        int sum = 0;
        for (int i = 0; i < 10_000; i++) {
            sum += SIDED[i % SIDED.length].sides();
        }
        sink = sum;
    }

    static void throughClass() {
        int sum = 0;
        for (int i = 0; i < 10_000; i++) {
            sum += SHAPES[i % SHAPES.length].sides();
        }
        sink = sum;
    }

    public static void main(String[] args) {
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        while (budget.remains()) {
            throughInterface();
            throughClass();
        }
    }
}
