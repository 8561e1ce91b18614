import java.io.BufferedReader;
import java.io.InputStreamReader;

/**
 * Usage: NativeSites LIBRARY. Each line of input names a function of native_sites.cpp and its
 * argument. It prints what the sites have allocated and kept, and then "done N".
 */
public class NativeSites {
    static native void run(String function, String argument);

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        int count = 0;
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ", 2);
            if (count == 0) {
                System.load(args[0]);
            }
            run(words[0], words.length > 1 ? words[1] : "");
            System.out.println("done " + ++count);
        }
    }
}
