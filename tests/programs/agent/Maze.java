import java.util.Random;

/**
 * Works at the end of a random path, so that no two samples have the same stack.
 *
 * <p>Arguments: CPU milliseconds.
 */
public class Maze {
    static final Random RANDOM = new Random(1);

    static void left(int depth) {
        turn(depth - 1);
    }

    static void right(int depth) {
        turn(depth - 1);
    }

    static void turn(int depth) {
        if (depth == 0) {
            Burn.millis(2);
        } else if (RANDOM.nextBoolean()) {
            left(depth);
        } else {
            right(depth);
        }
    }

    public static void main(String[] args) {
        for (int millis = Integer.parseInt(args[0]); millis > 0; millis -= 2) {
            turn(600);
        }
    }
}
