package sampler;

import java.util.Arrays;

/**
 * The spans that one thread is in, of which its cell shows the innermost. A tracer or another copy
 * of this API may write that cell too, so what is found there is put back afterwards.
 */
final class ThreadSpans {
    /** Spans that are never closed must not fill the heap. */
    private static final int DEPTH_LIMIT = 256;

    private static final ThreadLocal<ThreadSpans> CURRENT = new ThreadLocal<>();

    /** Used again and again, so that a switch allocates nothing. */
    private static final class Stay {
        Span span;
        Span before;
        boolean isHome;
    }

    private final Thread thread = Thread.currentThread();
    private Stay[] stays = new Stay[2];
    private int depth;
    private int lastCell;
    private volatile boolean hasStrayLeave;

    static ThreadSpans current() {
        ThreadSpans spans = CURRENT.get();
        if (spans == null) {
            spans = new ThreadSpans();
            CURRENT.set(spans);
        }
        return spans;
    }

    Span begin(String name) {
        removeStrays();
        int cell = SpanCells.find();
        Span before = shownIn(cell);
        Span span = Span.begin(before, name);
        push(cell, span, before, true);
        span.home = this;
        return span;
    }

    void enter(Span span) {
        removeStrays();
        int cell = SpanCells.find();
        push(cell, span, shownIn(cell), false);
    }

    void leave(Span span, boolean isHome) {
        for (int i = depth - 1; i >= 0; i--) {
            if (stays[i].span == span && stays[i].isHome == isHome) {
                remove(i);
                break;
            }
        }
        removeStrays();
    }

    /** Only its own thread may rewrite a cell, so another can merely have the span ignored. */
    void leaveHome(Span span) {
        if (thread == Thread.currentThread()) {
            leave(span, true);
        } else {
            hasStrayLeave = true;
            SpanCells.revoke(lastCell, span.id);
        }
    }

    private Span shownIn(int cell) {
        long id = SpanCells.id(cell);
        Span innermost = depth > 0 ? stays[depth - 1].span : null;
        if (id == 0 || (innermost != null && innermost.id == id)) {
            return innermost;
        }
        return new Span(SpanCells.traceHigh(cell), SpanCells.traceLow(cell), id,
                        SpanCells.request(cell));
    }

    private void push(int cell, Span span, Span before, boolean isHome) {
        if (depth == DEPTH_LIMIT) {
            return;
        }
        if (depth == stays.length) {
            stays = Arrays.copyOf(stays, 2 * depth);
        }
        if (stays[depth] == null) {
            stays[depth] = new Stay();
        }
        Stay stay = stays[depth++];
        stay.span = span;
        stay.before = before;
        stay.isHome = isHome;
        show(cell, span);
    }

    private void remove(int index) {
        Stay stay = stays[index];
        if (index == --depth) {
            int cell = SpanCells.find();
            if (SpanCells.id(cell) == stay.span.id) {
                show(cell, stay.before);
            }
        } else {
            if (stays[index + 1].before == stay.span) {
                stays[index + 1].before = stay.before;
            }
            System.arraycopy(stays, index + 1, stays, index, depth - index);
            stays[depth] = stay;
        }
        stay.span = null;
        stay.before = null;
    }

    private void removeStrays() {
        if (!hasStrayLeave) {
            return;
        }
        hasStrayLeave = false;
        for (int i = depth - 1; i >= 0; i--) {
            if (stays[i].isHome && stays[i].span.home == null) {
                remove(i);
            }
        }
    }

    private void show(int cell, Span span) {
        if (span == null) {
            SpanCells.clear(cell);
        } else {
            lastCell = SpanCells.set(cell, span.traceHigh, span.traceLow, span.id, span.request);
        }
    }
}
