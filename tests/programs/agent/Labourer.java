import java.io.IOException;

/** Works for half a second once its standard input has ended. */
public class Labourer {
    static void work() {
        Burn.millis(500);
    }

    public static void main(String[] args) throws IOException {
        System.out.println("ready");
        System.in.read();
        work();
    }
}
