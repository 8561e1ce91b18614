/** Has SIGURG ignored, and goes on for a while. */
public class TakesUrgent {
    public static void main(String[] args) throws Exception {
        Class<?> signal = Class.forName("sun.misc.Signal");
        Class<?> handler = Class.forName("sun.misc.SignalHandler");
        signal.getMethod("handle", signal, handler)
            .invoke(null, signal.getConstructor(String.class).newInstance("URG"),
                    handler.getField("SIG_IGN").get(null));
        Burn.millis(100);
        Thread.sleep(1500);
    }
}
