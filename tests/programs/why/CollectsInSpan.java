// Needs JDK 21.
import sampler.Sampler;
import sampler.Span;

/** A virtual thread that stays on its carrier, within a span, through several full collections. */
public class CollectsInSpan {
    private static final Object[] HEAP = new Object[1_000_000];

    @SuppressWarnings("try")
    private static void collect() {
        try (Span span = Sampler.span("collect")) {
            System.gc();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < HEAP.length; i++) {
            HEAP[i] = new int[1];
        }
        for (int i = 0; i < 6; i++) {
            Thread.startVirtualThread(CollectsInSpan::collect).join();
        }
    }
}
