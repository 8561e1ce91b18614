package sampler;

import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * The blocks of virtual threads. There can be millions of those, so each holds a block only while
 * it has a label. Blocks of threads that ended with a label open are taken back when none is left.
 */
final class VirtualBlocks {
    private static final long NANOS_BETWEEN_SWEEPS = 1_000_000_000;

    private static volatile long lastSweep = System.nanoTime() - NANOS_BETWEEN_SWEEPS;

    /** Loaded with the first virtual thread's label. */
    private static final class Owners {
        static final AtomicReferenceArray<Thread> OF_BLOCK = new AtomicReferenceArray<>(1 << 15);
    }

    private VirtualBlocks() {}

    static boolean isVirtual(Thread thread) {
        return thread.getClass().getName().equals("java.lang.VirtualThread");
    }

    @SuppressWarnings("deprecation") // threadId() is not in Java 8
    static int claim(Thread thread) {
        int block = Agent.claimBlock(thread.getId());
        if (block == 0 && sweep()) {
            block = Agent.claimBlock(thread.getId());
        }
        if (block != 0) {
            Owners.OF_BLOCK.lazySet(block, thread);
        }
        return block;
    }

    static void release(int block) {
        Owners.OF_BLOCK.lazySet(block, null);
        Agent.releaseBlock(block);
    }

    private static boolean sweep() {
        long now = System.nanoTime();
        if (now - lastSweep < NANOS_BETWEEN_SWEEPS) {
            return false;
        }
        lastSweep = now;
        for (int block = 1; block < Owners.OF_BLOCK.length(); block++) {
            Thread owner = Owners.OF_BLOCK.get(block);
            if (owner != null && !owner.isAlive() &&
                Owners.OF_BLOCK.compareAndSet(block, owner, null)) {
                Agent.releaseBlock(block);
            }
        }
        return true;
    }
}
