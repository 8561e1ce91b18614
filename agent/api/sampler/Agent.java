package sampler;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** The way to libsampler.so, which may be attached at any time, or never. */
final class Agent {
    static final int EVERY_SESSION = 0;
    private static final long MILLIS_BETWEEN_LOOKS = 1000;

    private static volatile ByteBuffer blocks;
    private static volatile long lastLook;

    private Agent() {}

    /** The memory that labels are written to, or null without the agent. */
    static ByteBuffer blocks() {
        ByteBuffer found = blocks;
        if (found != null) {
            return found;
        }
        // Looking in vain costs an exception.
        boolean isDue = Math.abs(System.currentTimeMillis() - lastLook) >= MILLIS_BETWEEN_LOOKS;
        return isDue && isLoaded() ? blocks : null;
    }

    static boolean isLoaded() {
        if (blocks == null) {
            look();
        }
        return blocks != null;
    }

    private static void look() {
        try {
            ByteBuffer found = labelBlocks();
            if (found != null) {
                blocks = found.order(ByteOrder.nativeOrder());
                return;
            }
        } catch (UnsatisfiedLinkError absent) {
            // The calls do nothing until it is there.
        }
        lastLook = System.currentTimeMillis();
    }

    /** Called by the agent. */
    private static void fail(boolean isInOptions, byte[] text) {
        String message = new String(text, StandardCharsets.UTF_8);
        throw isInOptions ? new IllegalArgumentException(message)
                          : new IllegalStateException(message);
    }

    private static native ByteBuffer labelBlocks();

    /** The number of a block for the calling thread, or 0. A platform thread passes 0. */
    static native int claimBlock(long virtualThreadId);

    /** For virtual threads only. */
    static native void releaseBlock(int block);

    static native int start(byte[] options);

    static native void dump(int session);

    static native void stop(int session);
}
