/**
 * Native threads with small stacks, in a library that is used as soon as it is loaded.
 *
 * <p>Arguments: the library built from small_stacks.c, and for each thread its stack's size in
 * bytes, or 0 for the C library's default.
 */
public class SmallStacks {
    static native void runThread(int stackSize);

    public static void main(String[] args) {
        System.load(args[0]);
        for (int i = 1; i < args.length; i++) {
            runThread(Integer.parseInt(args[i]));
        }
    }
}
