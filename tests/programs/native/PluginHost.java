/**
 * JNI code loads each plugin in turn with dlopen, runs it, and unloads it.
 *
 * <p>Arguments: the library built from plugin_host.c, CPU seconds, the CPU milliseconds of one run,
 * and the plugins.
 */
public class PluginHost {
    static native void runPlugin(String path, int milliseconds);

    public static void main(String[] args) {
        System.load(args[0]);
        CpuBudget budget = CpuBudget.ofThread(args[1]);
        while (budget.remains()) {
            for (int i = 3; i < args.length; i++) {
                runPlugin(args[i], Integer.parseInt(args[2]));
            }
        }
    }
}
