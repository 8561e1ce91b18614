/** Has the VM thread end the process, which it does only for System.exit. */
public class Quit {
    public static void main(String[] args) throws InterruptedException {
        Thread.sleep(50);
        System.exit(0);
    }
}
