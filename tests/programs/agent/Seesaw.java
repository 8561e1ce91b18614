/**
 * Burns CPU under two methods that call each other, which makes each frame cost a walk something.
 *
 * <p>Arguments: depth, rounds. The work is fixed, so it ends only if the thread gets to run.
 */
public class Seesaw {
    static volatile long sink;

    static long up(int depth, int rounds) {
        return depth == 0 ? work(rounds) : down(depth - 1, rounds) + 1;
    }

    static long down(int depth, int rounds) {
        return depth == 0 ? work(rounds) : up(depth - 1, rounds) + 1;
    }

    static long work(int rounds) {
        long value = sink;
        for (int i = 0; i < rounds; i++) {
            value = (value ^ (value >>> 13)) * 6364136223846793005L + i;
        }
        return value;
    }

    public static void main(String[] args) {
        for (int i = 0; i < 1000; i++) {
            sink = up(100, 1);
        }
        sink = up(Integer.parseInt(args[0]), Integer.parseInt(args[1]));
    }
}
