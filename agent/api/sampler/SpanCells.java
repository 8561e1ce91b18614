package sampler;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Tells the agent which span a thread is in, by writing to the thread's cell, and when a request
 * ends. It depends on no other class, as sampler-otel.jar has a copy in its own package. All that a
 * thread has is in its cell, so every copy in the JVM sees the same.
 */
final class SpanCells {
    static final int NO_CELL = 0;

    // As in agent/threads/span_cells.h. A cell is known here by its offset.
    private static final int CELL_SIZE = 64;
    private static final int TRACE_HIGH = 0;
    private static final int TRACE_LOW = 8;
    private static final int ID = 16;
    private static final int STATE = 24;
    private static final int REQUEST = 32;
    private static final int OWNER = 40;
    private static final int ENDED = 48;
    private static final boolean IS_BIG_ENDIAN = ByteOrder.nativeOrder() == ByteOrder.BIG_ENDIAN;
    private static final long VALID = IS_BIG_ENDIAN ? 1L << 56 : 1;
    private static final long NEXT_VERSION = IS_BIG_ENDIAN ? 1 : 1L << 32;
    private static final int FIRST_LEVEL_CELLS = 256;
    private static final int LEVEL_LIMIT = 11;

    private static final long MILLIS_BETWEEN_TRIES = 1000;
    private static final Class<?> VIRTUAL_THREAD = jdkClass("java.lang.VirtualThread");
    private static final Class<?> CARRIER_THREAD = jdkClass("jdk.internal.misc.CarrierThread");
    private static final MethodHandle STORE_FENCE = findStoreFence();
    private static final ThreadLocal<Integer> PLATFORM_CELL = new ThreadLocal<>();
    /** By level. Only to find the cells of virtual threads that ended within a span. */
    private static final Thread[][] OWNERS = new Thread[LEVEL_LIMIT][];

    private static volatile ByteBuffer memory;
    private static volatile long lastLook;
    private static volatile long lastSweep;

    private SpanCells() {}

    /** Whether the agent has been found. The other methods are only for then. */
    static boolean isOpen() {
        return memory != null;
    }

    /** Looks for the agent, which may be attached at any time, or be too old to know spans. */
    static boolean tryOpen() {
        // Looking in vain costs an exception.
        if (memory == null && STORE_FENCE != null && isDue(lastLook)) {
            try {
                ByteBuffer found = open();
                if (found != null) {
                    memory = found.order(ByteOrder.nativeOrder());
                    return true;
                }
            } catch (UnsatisfiedLinkError absent) {
                // Spans do nothing until it is there.
            }
            lastLook = System.currentTimeMillis();
        }
        return memory != null;
    }

    /** The calling thread's cell, if it has one. */
    static int find() {
        Thread thread = Thread.currentThread();
        if (thread.getClass() != VIRTUAL_THREAD) {
            Integer cell = PLATFORM_CELL.get();
            return cell != null ? cell : claimForPlatformThread(thread);
        }
        ByteBuffer cells = memory;
        long id = idOf(thread);
        int end = FIRST_LEVEL_CELLS << (int)cells.getLong(OWNER);
        for (int size = FIRST_LEVEL_CELLS; size < end; size *= 2) {
            int cell = (size + ((int)id & size - 1)) * CELL_SIZE;
            if (cells.getLong(cell + OWNER) == id) {
                return cell;
            }
        }
        return NO_CELL;
    }

    /**
     * Puts the calling thread in a span. `cell` is from find(); the result is its cell now. The
     * agent's signal handler can interrupt any statement here, and then sees no span.
     */
    static int set(int cell, long traceHigh, long traceLow, long id, long request) {
        if (cell == NO_CELL && (cell = claimIfVirtual(Thread.currentThread())) == NO_CELL) {
            return NO_CELL;
        }
        ByteBuffer cells = memory;
        long state = invalidate(cells, cell);
        cells.putLong(cell + TRACE_HIGH, bigEndian(traceHigh));
        cells.putLong(cell + TRACE_LOW, bigEndian(traceLow));
        cells.putLong(cell + ID, bigEndian(id));
        cells.putLong(cell + REQUEST, request);
        cells.putLong(cell + ENDED, 0);
        fence();
        cells.putLong(cell + STATE, state | VALID);
        fence();
        return cell;
    }

    /** Takes the calling thread out of any span. */
    static void clear(int cell) {
        if (cell == NO_CELL) {
            return;
        }
        ByteBuffer cells = memory;
        invalidate(cells, cell);
        if (Thread.currentThread().getClass() == VIRTUAL_THREAD) {
            noteOwner(cell / CELL_SIZE, null);
            fence();
            cells.putLong(cell + OWNER, 0);
        }
    }

    /** Any thread may do this: the cell no longer counts if it holds that span. */
    static void revoke(int cell, long id) {
        if (id(cell) == id) {
            memory.putLong(cell + ENDED, id);
        }
    }

    /** 0 if the cell holds no span. */
    static long id(int cell) {
        ByteBuffer cells = memory;
        return (cells.getLong(cell + STATE) & VALID) == 0 ? 0 : bigEndian(cells.getLong(cell + ID));
    }

    static long traceHigh(int cell) {
        return bigEndian(memory.getLong(cell + TRACE_HIGH));
    }

    static long traceLow(int cell) {
        return bigEndian(memory.getLong(cell + TRACE_LOW));
    }

    static long request(int cell) {
        return memory.getLong(cell + REQUEST);
    }

    private static long bigEndian(long id) {
        return IS_BIG_ENDIAN ? id : Long.reverseBytes(id);
    }

    private static long invalidate(ByteBuffer cells, int cell) {
        long state = (cells.getLong(cell + STATE) & ~VALID) + NEXT_VERSION;
        cells.putLong(cell + STATE, state);
        fence();
        return state;
    }

    /** A tracer may give a carrier the context of whoever woke the thread that it is to run. */
    private static int claimForPlatformThread(Thread thread) {
        int cell =
            thread.getClass() == CARRIER_THREAD ? NO_CELL : claimPlatform(idOf(thread)) * CELL_SIZE;
        PLATFORM_CELL.set(cell);
        return cell;
    }

    private static int claimIfVirtual(Thread thread) {
        if (thread.getClass() != VIRTUAL_THREAD) {
            return NO_CELL;
        }
        int number = claimVirtual(idOf(thread), false);
        if (number == 0) {
            sweep();
            number = claimVirtual(idOf(thread), true);
        }
        if (number != 0) {
            noteOwner(number, thread);
        }
        return number * CELL_SIZE;
    }

    private static void noteOwner(int number, Thread thread) {
        int size = Integer.highestOneBit(number);
        int level = Integer.numberOfTrailingZeros(size / FIRST_LEVEL_CELLS);
        Thread[] owners = OWNERS[level];
        (owners != null ? owners : ownersOf(level))[number - size] = thread;
    }

    private static synchronized Thread[] ownersOf(int level) {
        if (OWNERS[level] == null) {
            OWNERS[level] = new Thread[FIRST_LEVEL_CELLS << level];
        }
        return OWNERS[level];
    }

    private static void sweep() {
        if (!isDue(lastSweep)) {
            return;
        }
        lastSweep = System.currentTimeMillis();
        for (Thread[] owners : OWNERS) {
            for (int i = 0; owners != null && i < owners.length; i++) {
                Thread owner = owners[i];
                if (owner != null && !owner.isAlive()) {
                    owners[i] = null;
                    releaseVirtual(owners.length + i, idOf(owner));
                }
            }
        }
    }

    private static boolean isDue(long last) {
        return Math.abs(System.currentTimeMillis() - last) >= MILLIS_BETWEEN_TRIES;
    }

    @SuppressWarnings("deprecation") // threadId() is not in Java 8
    private static long idOf(Thread thread) {
        return thread.getId();
    }

    private static void fence() {
        try {
            STORE_FENCE.invokeExact();
        } catch (RuntimeException | Error unchecked) {
            throw unchecked;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** Java 8 has its fences only in Unsafe, and later ones warn of that. Null if it is denied. */
    private static MethodHandle findStoreFence() {
        MethodType type = MethodType.methodType(void.class);
        Class<?> varHandle = jdkClass("java.lang.invoke.VarHandle");
        try {
            if (varHandle != null) {
                return MethodHandles.publicLookup().findStatic(varHandle, "releaseFence", type);
            }
            Field unsafe = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            unsafe.setAccessible(true);
            return MethodHandles.lookup().bind(unsafe.get(null), "storeFence", type);
        } catch (ReflectiveOperationException | SecurityException denied) {
            return null;
        }
    }

    private static Class<?> jdkClass(String name) {
        try {
            return Class.forName(name, false, null);
        } catch (ClassNotFoundException | SecurityException absent) {
            return null;
        }
    }

    /** The request has just ended. */
    static native void endRequest(long traceHigh, long traceLow, long id, long nanos, String name);

    /** Has the agent give notice that a tracer's context cannot be followed. */
    static native void reportLateStart();

    private static native ByteBuffer open();

    /** These two give the number of a cell, or 0. */
    private static native int claimPlatform(long threadId);

    private static native int claimVirtual(long threadId, boolean mayOpenLevel);

    private static native void releaseVirtual(int number, long threadId);
}
