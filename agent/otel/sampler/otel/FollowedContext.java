package sampler.otel;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;

/**
 * Keeps each thread's cell in step with its current context. Work moves between threads, and only
 * the context moves with it, so a span's start and end would not do.
 */
final class FollowedContext {
    private static volatile boolean isSettled;

    private FollowedContext() {}

    static ContextStorage wrap(ContextStorage storage) {
        isSettled = true;
        return storage == ContextStorage.defaultStorage() ? new Replacement()
                                                          : new Wrapper(storage);
    }

    /** OpenTelemetry ignores a wrapper that comes after the context's first use. */
    static void check() {
        if (isSettled) {
            return;
        }
        ContextStorage.get();
        if (!isSettled) {
            isSettled = true;
            SpanCells.reportLateStart();
        }
    }

    private static void show(Context context) {
        if (!SpanCells.isOpen()) {
            return;
        }
        int cell = SpanCells.find();
        Span current = context == null ? null : Span.fromContextOrNull(context);
        SpanContext span = current == null ? null : current.getSpanContext();
        if (span == null || !span.isValid() || span.isRemote()) {
            SpanCells.clear(cell);
            return;
        }
        Mark mark = Mark.of(span);
        if (mark != null) {
            SpanCells.set(cell, mark.traceHigh, mark.traceLow, mark.spanId(span), mark.request);
        } else {
            SpanCells.set(cell, Mark.parse(span.getTraceId(), 0), Mark.parse(span.getTraceId(), 16),
                          Mark.parse(span.getSpanId(), 0), 0);
        }
    }

    /**
     * Behaves as the default storage does. Wrapping that would take a second scope for each switch,
     * where this makes one in place of its one.
     */
    private static final class Replacement implements ContextStorage {
        private static final ThreadLocal<Context> CURRENT = new ThreadLocal<>();

        @Override
        public Scope attach(Context context) {
            Context outer = CURRENT.get();
            if (context == null || context == outer) {
                return Scope.noop();
            }
            switchTo(context);
            return new Stay(context, outer);
        }

        @Override
        public Context current() {
            return CURRENT.get();
        }

        static void switchTo(Context context) {
            CURRENT.set(context);
            show(context);
        }
    }

    /** Closing it again, or out of turn, does nothing. */
    private static final class Stay implements Scope {
        private Context context;
        private final Context outer;

        Stay(Context context, Context outer) {
            this.context = context;
            this.outer = outer;
        }

        @Override
        public void close() {
            if (context != null && context == Replacement.CURRENT.get()) {
                context = null;
                Replacement.switchTo(outer);
            }
        }
    }

    /** For a storage that the application or another extension has chosen. */
    private static final class Wrapper implements ContextStorage, AutoCloseable {
        private final ContextStorage storage;

        Wrapper(ContextStorage storage) {
            this.storage = storage;
        }

        @Override
        public Scope attach(Context context) {
            Scope scope = storage.attach(context);
            if (!SpanCells.isOpen()) {
                return scope;
            }
            show(storage.current());
            return () -> {
                scope.close();
                show(storage.current());
            };
        }

        @Override
        public Context current() {
            return storage.current();
        }

        @Override
        public Context root() {
            return storage.root();
        }

        /** The strict storage reports leaked scopes this way. */
        @Override
        public void close() {
            try {
                if (storage instanceof AutoCloseable) {
                    ((AutoCloseable)storage).close();
                }
            } catch (Exception problem) {
                throw new IllegalStateException(problem);
            }
        }
    }
}
