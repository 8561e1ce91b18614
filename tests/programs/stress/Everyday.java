import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import java.util.zip.Deflater;

/** Ordinary code that passes through many kinds of frame, and causes every event. */
final class Everyday {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final Object[] SURVIVORS = new Object[4096];

    static String text() {
        return IntStream.range(0, 200)
            .mapToObj(number -> String.format("%05x", number * 31))
            .sorted()
            .collect(Collectors.joining(" "))
            .replaceAll("(\\d)\\1", "$1");
    }

    static long intrinsics(byte[] bytes) throws Exception {
        Deflater deflater = new Deflater();
        deflater.setInput(bytes);
        deflater.finish();
        int size = deflater.deflate(new byte[bytes.length]);
        deflater.end();
        BigInteger digest = new BigInteger(1, MessageDigest.getInstance("SHA-256").digest(bytes));
        CRC32 checksum = new CRC32();
        checksum.update(digest.pow(200).toByteArray());
        return checksum.getValue() + size;
    }

    /** The JVM raises these exceptions from signals, traps and run-time calls. */
    static int fail(int depth, int way) {
        if (depth > 0) {
            return fail(depth - 1, way) + 1;
        }
        Object[] values = {null, "text", 0, 1};
        return way / (Integer)values[way % 5];
    }

    static long exceptions() {
        long sum = 0;
        for (int way = 0; way < 200; way++) {
            try {
                sum += fail(way % 23, way);
            } catch (RuntimeException expected) {
                sum += expected.getClass().getName().length();
            }
        }
        return sum;
    }

    static long megamorphicCalls() {
        IntUnaryOperator absolute = Math::abs;
        InvocationHandler forward = (proxy, method, args) -> method.invoke(absolute, args);
        Class<?>[] interfaces = {IntUnaryOperator.class};
        IntUnaryOperator[] operators = {
            absolute, Integer::reverse, Integer::bitCount,
            (IntUnaryOperator)Proxy.newProxyInstance(null, interfaces, forward)};
        long sum = 0;
        for (int i = 0; i < 4000; i++) {
            sum += operators[i % operators.length].applyAsInt(i);
        }
        return sum;
    }

    static void allocateUnderLocks() {
        for (int i = 0; i < SURVIVORS.length; i++) {
            synchronized (MONITOR) {
                SURVIVORS[i] = Arrays.copyOf(SURVIVORS, i % 64, Object[].class).length + "";
            }
            LOCK.lock();
            try {
                SURVIVORS[i * 7 % SURVIVORS.length] = new long[i % 8][i % 32];
            } finally {
                LOCK.unlock();
            }
        }
    }

    static Object work() throws Exception {
        allocateUnderLocks();
        return intrinsics(text().getBytes("UTF-8")) + exceptions() + megamorphicCalls();
    }

    static Object round() throws Exception {
        return Stress.inParallel(() -> Stress.labelled("beside", Everyday::work), Everyday::work);
    }
}
