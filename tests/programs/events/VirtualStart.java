import sampler.Recording;
import sampler.Sampler;

/** Starts the JVM's first profile on a virtual thread. Needs JDK 21. */
public class VirtualStart {
    static void record() {
        Recording recording = Sampler.start("interval=1ms,file=virtual.collapsed.gz");
        Burn.rounds(100);
        recording.stop();
    }

    public static void main(String[] args) throws InterruptedException {
        Thread.ofVirtual().start(VirtualStart::record).join();
    }
}
