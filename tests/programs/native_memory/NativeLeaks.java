import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/**
 * Usage: NativeLeaks ROUNDS PAUSE_MILLIS. Leaks Deflaters and direct buffers, and RocksDB's batches
 * if that is on the class path. The heap grows too, which must not count.
 */
public class NativeLeaks {
    static final List<Object> KEPT = new ArrayList<>();

    static void compress() {
        KEPT.add(new Deflater());
        new Deflater().end();
    }

    static void buffer() {
        KEPT.add(ByteBuffer.allocateDirect(128 << 10));
    }

    static void batch(Class<?> type) throws ReflectiveOperationException {
        Object batch = type.getConstructor().newInstance();
        type.getMethod("put", byte[].class, byte[].class)
            .invoke(batch, new byte[8], new byte[50_000]);
        KEPT.add(batch);
    }

    static Class<?> findBatches() throws ReflectiveOperationException {
        try {
            Class.forName("org.rocksdb.RocksDB").getMethod("loadLibrary").invoke(null);
            return Class.forName("org.rocksdb.WriteBatch");
        } catch (ClassNotFoundException absent) {
            return null;
        }
    }

    public static void main(String[] args) throws Exception {
        Class<?> batches = findBatches();
        for (int round = Integer.parseInt(args[0]); round > 0; round--) {
            compress();
            buffer();
            if (batches != null) {
                batch(batches);
            }
            KEPT.add(new byte[200_000]);
            Thread.sleep(Long.parseLong(args[1]));
        }
    }
}
