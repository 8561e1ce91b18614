/** A thread waits for a monitor that it never gets. Prints for how many nanoseconds. */
public class Stuck {
    static synchronized void enter() {}

    public static synchronized void main(String[] args) throws InterruptedException {
        Thread thread = new Thread(Stuck::enter);
        thread.start();
        while (thread.getState() != Thread.State.BLOCKED) {
            Thread.sleep(1);
        }
        long start = System.nanoTime();
        Thread.sleep(2200);
        System.out.print("stuck=");
        System.out.println(System.nanoTime() - start);
        Runtime.getRuntime().halt(0);
    }
}
