// Needs JDK 17. Needs Maven.
package shop;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import javax.sql.DataSource;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/**
 * A Spring Boot service that puts itself under load, with one fault after another. Each strikes
 * about 1 request in 200. Arguments: the requests in a phase, a fault's milliseconds, the phases.
 */
@EnableAutoConfiguration
@RestController
public class Shop {
    private static final int POOL_SIZE = 4;
    private static final int CLIENTS = 2;
    private static final int PERIOD = 200;

    private static volatile String fault = "none";
    private static volatile long sink;
    private static long faultMillis;
    private static Object[] heap;

    private final ReentrantLock catalog = new ReentrantLock();
    private final DataSource database;

    public Shop(DataSource database) {
        this.database = database;
    }

    @GetMapping("/cart/{id}")
    public String cart(@PathVariable("id") int id) throws Exception {
        boolean isUnlucky = id % PERIOD == 0;
        if (isUnlucky && fault.equals("sleep")) {
            checkFraud();
        }
        if (isUnlucky && fault.equals("gc")) {
            System.gc();
        }
        String coupon = isUnlucky && fault.equals("cpu") ? "a".repeat(140) : "aab";
        return nameOf(id) + " " + priceOf(id) + " " + isCoupon(coupon);
    }

    private void checkFraud() throws InterruptedException {
        Thread.sleep(faultMillis);
    }

    /** The pattern takes the fourth power of the length to fail. */
    private boolean isCoupon(String code) {
        return code.matches("a*a*a*a*b");
    }

    private String nameOf(int id) {
        catalog.lock();
        try {
            return "item " + id;
        } finally {
            catalog.unlock();
        }
    }

    private long priceOf(int id) throws SQLException {
        try (Connection connection = database.getConnection();
             PreparedStatement query =
                 connection.prepareStatement("select sum(x) from system_range(1, ?)")) {
            query.setInt(1, 100 + id % 100);
            try (ResultSet result = query.executeQuery()) {
                result.next();
                return result.getLong(1);
            }
        }
    }

    private void rebuildCatalog(CountDownLatch begun) {
        catalog.lock();
        try {
            begun.countDown();
            for (long end = System.nanoTime() + faultMillis * 1_000_000; System.nanoTime() < end;) {
                for (int i = 0; i < 10_000; i++) {
                    sink += i;
                }
            }
        } finally {
            catalog.unlock();
        }
    }

    private void exportOrders(CountDownLatch begun) throws Exception {
        List<Connection> connections = new ArrayList<>();
        while (connections.size() < POOL_SIZE) {
            connections.add(database.getConnection());
        }
        begun.countDown();
        Thread.sleep(faultMillis);
        for (Connection connection : connections) {
            connection.close();
        }
    }

    /** A job holds up every client, so it runs that much more seldom. */
    private void startJobIfDue(int id) throws InterruptedException {
        if (id % (PERIOD * CLIENTS) != 0 || !(fault.equals("lock") || fault.equals("pool"))) {
            return;
        }
        CountDownLatch begun = new CountDownLatch(1);
        new Thread(() -> runJob(begun), "job-" + id).start();
        begun.await();
    }

    private void runJob(CountDownLatch begun) {
        try {
            if (fault.equals("lock")) {
                rebuildCatalog(begun);
            } else {
                exportOrders(begun);
            }
        } catch (Exception problem) {
            throw new IllegalStateException(problem);
        }
    }

    private static void get(String url) throws IOException {
        try (InputStream body = URI.create(url).toURL().openStream()) {
            body.readAllBytes();
        }
    }

    private void load(ExecutorService clients, String url, int requests) throws Exception {
        AtomicInteger sent = new AtomicInteger(PERIOD / 2);
        Callable<Void> client = () -> {
            for (int id; (id = sent.incrementAndGet()) <= requests + PERIOD / 2;) {
                startJobIfDue(id);
                get(url + id);
            }
            return null;
        };
        for (Future<Void> done : clients.invokeAll(Collections.nCopies(CLIENTS, client))) {
            done.get();
        }
    }

    /** Gives a full collection something to do. */
    private static void fillHeap() {
        heap = new Object[2_000_000];
        for (int i = 0; i < heap.length; i++) {
            heap[i] = new int[1];
        }
    }

    public static ConfigurableApplicationContext start(int port, Class<?>... controllers) {
        String[] settings = {"--server.address=127.0.0.1",
                             "--server.port=" + port,
                             "--spring.main.banner-mode=off",
                             "--logging.level.root=error",
                             "--spring.datasource.url=jdbc:h2:mem:shop",
                             "--spring.datasource.hikari.maximum-pool-size=" + POOL_SIZE};
        return SpringApplication.run(controllers, settings);
    }

    public static void main(String[] arguments) throws Exception {
        int requests = Integer.parseInt(arguments[0]);
        faultMillis = Long.parseLong(arguments[1]);
        ExecutorService clients = Executors.newFixedThreadPool(CLIENTS);
        try (ConfigurableApplicationContext context = start(0, Shop.class)) {
            String port = context.getEnvironment().getProperty("local.server.port");
            for (int i = 2; i < arguments.length; i++) {
                if (arguments[i].equals("gc")) {
                    fillHeap();
                }
                fault = arguments[i];
                System.out.println(fault + "Start=" + System.currentTimeMillis());
                context.getBean(Shop.class)
                    .load(clients, "http://127.0.0.1:" + port + "/cart/", requests);
                Thread.sleep(20);
                System.out.println(fault + "End=" + System.currentTimeMillis());
            }
        } finally {
            clients.shutdown();
        }
    }
}
