/** Loads the libraries that its arguments name. */
public class Loads {
    public static void main(String[] args) {
        for (String library : args) {
            System.load(library);
        }
    }
}
