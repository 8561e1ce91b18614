package sampler;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One thread's open labels, and their copy in the block that the agent's signal handler reads. The
 * handler can interrupt any statement here, so the block's size only ever covers whole labels.
 */
final class ThreadLabels {
    // As in agent/threads/labels.h.
    private static final int BLOCK_SIZE = 512;
    private static final int TEXT_OFFSET = 16;
    private static final int CUT_COUNT = TEXT_OFFSET;
    private static final int THREAD_FULL_COUNT = TEXT_OFFSET + 8;
    private static final int NO_BLOCK_COUNT = TEXT_OFFSET + 16;

    private static final int LABEL_LIMIT = 16;
    private static final int KEY_LIMIT = 64;
    private static final int VALUE_LIMIT = 128;
    private static final int NO_ROOM = -1;

    private static final ThreadLocal<ThreadLabels> CURRENT = new ThreadLocal<>();

    private final Thread thread = Thread.currentThread();
    private final boolean isVirtual = VirtualBlocks.isVirtual(thread);
    private final AtomicInteger barrier = new AtomicInteger();
    private volatile boolean hasStrayClose;
    private ByteBuffer blocks;
    private int block;
    private int size;
    private int count;
    private boolean wasCut;
    private Label innermost;

    static ThreadLabels current() {
        ThreadLabels labels = CURRENT.get();
        if (labels == null) {
            labels = new ThreadLabels();
            CURRENT.set(labels);
        }
        return labels;
    }

    Label open(ByteBuffer blocks, String key, String value) {
        if (hasStrayClose) {
            rewrite();
        }
        if (block == 0) {
            this.blocks = blocks;
            block = isVirtual ? VirtualBlocks.claim(thread) : Agent.claimBlock(0);
        }
        if (block == 0) {
            countMisfit(NO_BLOCK_COUNT);
            return Label.NONE;
        }
        Label label = new Label(this, key, value);
        wasCut = false;
        if (count == LABEL_LIMIT || !append(label)) {
            countMisfit(THREAD_FULL_COUNT);
            return Label.NONE;
        }
        if (wasCut) {
            countMisfit(CUT_COUNT);
        }
        return label;
    }

    /** Threads that count at the same moment may count as one, which is better than a lock. */
    private void countMisfit(int offset) {
        blocks.putLong(offset, blocks.getLong(offset) + 1);
    }

    void close(Label label) {
        if (label.isClosed) {
            return;
        }
        label.isClosed = true;
        if (thread != Thread.currentThread()) {
            hasStrayClose = true;
            return;
        }
        if (label == innermost && !hasStrayClose) {
            innermost = label.outer;
            count--;
            publish(label.start);
        } else {
            rewrite();
        }
        if (isVirtual && innermost == null && block != 0) {
            VirtualBlocks.release(block);
            block = 0;
        }
    }

    private boolean append(Label label) {
        int text = block * BLOCK_SIZE + TEXT_OFFSET;
        int limit = (block + 1) * BLOCK_SIZE;
        int end = put(label.key, text + size, KEY_LIMIT, limit);
        end = end == NO_ROOM ? NO_ROOM : put(label.value, end, VALUE_LIMIT, limit);
        if (end == NO_ROOM) {
            return false;
        }
        label.start = size;
        label.outer = innermost;
        innermost = label;
        count++;
        publish(end - text);
        return true;
    }

    /** The stores around it keep the compiler from moving the size past the text or the work. */
    private void publish(int newSize) {
        size = newSize;
        barrier.lazySet(0);
        blocks.putInt(block * BLOCK_SIZE, newSize);
        barrier.lazySet(0);
    }

    /** For labels that were closed out of turn. */
    private void rewrite() {
        hasStrayClose = false;
        Label[] labels = new Label[count];
        for (Label label = innermost; label != null; label = label.outer) {
            labels[--count] = label;
        }
        innermost = null;
        if (block != 0) {
            publish(0);
        }
        for (Label label : labels) {
            if (!label.isClosed) {
                append(label);
            }
        }
    }

    /** Writes at most `most` bytes of the JVM's modified UTF-8, and a NUL. Returns their end. */
    private int put(String text, int start, int most, int limit) {
        ByteBuffer bytes = blocks;
        int at = start;
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            int width = c > 0 && c < 0x80 ? 1 : c < 0x800 ? 2 : 3;
            if (at + (Character.isHighSurrogate(c) ? 2 * width : width) > start + most) {
                wasCut = true;
                break;
            }
            if (at + width >= limit) {
                return NO_ROOM;
            }
            if (width == 1) {
                bytes.put(at++, (byte)c);
            } else {
                at = putWide(c, width, at);
            }
        }
        if (at == limit) {
            return NO_ROOM;
        }
        bytes.put(at, (byte)0);
        return at + 1;
    }

    private int putWide(char c, int width, int at) {
        blocks.put(at, (byte)(width == 2 ? 0xc0 | c >> 6 : 0xe0 | c >> 12));
        if (width == 3) {
            blocks.put(at + 1, (byte)(0x80 | c >> 6 & 0x3f));
        }
        blocks.put(at + width - 1, (byte)(0x80 | c & 0x3f));
        return at + width;
    }
}
