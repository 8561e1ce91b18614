/**
 * One thread stays in native code, deep down, while another has classes compiled and unloaded.
 * Collections do not stop the first thread, so its samples overlap them.
 *
 * <p>Arguments: the library built from bystander.c, and the number of collections.
 */
public class Bystander {
    private static final int CLASSES_BETWEEN_COLLECTIONS = 5;

    static native void stay();

    static native void release();

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        } else {
            stay();
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        Thread bystander = new Thread(() -> descend(1500));
        bystander.start();
        String classFile = Churn.readClassFile();
        for (int round = Integer.parseInt(args[1]); round > 0; round--) {
            for (int i = 0; i < CLASSES_BETWEEN_COLLECTIONS; i++) {
                new Churn.Loader().instantiate(classFile).run();
            }
            System.gc();
        }
        release();
        bystander.join();
    }
}
