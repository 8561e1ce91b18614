/**
 * Works for 300 ms, and then ends in the way that its argument names.
 *
 * <p>Arguments: the way, and the path of libnative_work.so.
 */
public class Ending {
    public static void main(String[] args) throws Exception {
        System.load(args[1]);
        Burn.millis(300);
        switch (args[0]) {
        case "exit":
            System.exit(3);
            break;
        case "halt":
            Runtime.getRuntime().halt(3);
            break;
        case "native_exit":
            NativeWork.exit(3);
            break;
        case "crash":
            NativeWork.crash();
            break;
        case "wait":
            System.out.println("waiting");
            Thread.sleep(Long.MAX_VALUE);
            break;
        default:
            break;
        }
    }
}
