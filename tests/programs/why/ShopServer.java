// Needs JDK 21. Needs Maven.
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.zip.Deflater;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import shop.Shop;

/** The shop, for a load from outside, until the JVM is ended. Argument: the port. */
@RestController
public class ShopServer {
    private static final int REPORTS_BETWEEN_COLLECTIONS = 200;

    private final AtomicInteger reports = new AtomicInteger();
    private final String classFile;

    public ShopServer() throws Exception {
        classFile = Churn.readClassFile();
    }

    /** Each report has a class and two threads, with names that never come again. */
    @GetMapping("/report")
    public String report() throws Exception {
        int number = reports.incrementAndGet();
        Runnable plugin = new Churn.Loader().instantiate(Churn.renamed(classFile, number));
        Thread platform = Thread.ofPlatform().name("report-" + number).start(() -> write(plugin));
        Thread virtual = Thread.ofVirtual().name("mail-" + number).start(() -> write(plugin));
        platform.join();
        virtual.join();
        if (number % REPORTS_BETWEEN_COLLECTIONS == 0) {
            System.gc();
        }
        return "report " + number;
    }

    /** Takes native memory, and makes the other thread wait. */
    private synchronized void write(Runnable plugin) {
        for (int i = 0; i < 50; i++) {
            plugin.run();
        }
        Deflater deflater = new Deflater();
        deflater.setInput(classFile.getBytes());
        deflater.finish();
        deflater.deflate(ByteBuffer.allocateDirect(8192));
        deflater.end();
        try {
            Thread.sleep(2);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Shop.start(Integer.parseInt(arguments[0]), Shop.class, ShopServer.class);
        System.out.println("serving");
        Thread.currentThread().join();
    }
}
