import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntConsumer;

/** Threads for requests, of the kind that a program's argument names. */
public class Pools {
    static ExecutorService of(String kind, int size) throws ReflectiveOperationException {
        return kind.equals("virtual")
            ? (ExecutorService)Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                  .invoke(null)
            : Executors.newFixedThreadPool(size);
    }

    /** Each request may use the numbers from its own up to the next one's. Four run at once. */
    static void serve(String kind, int count, IntConsumer request) throws Exception {
        ExecutorService server = of(kind, 4);
        List<Future<?>> answers = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            int number = 4 * i + 4;
            answers.add(server.submit(() -> {
                request.accept(number);
                Truth.burn(0);
            }));
            if (i >= 3) {
                answers.get(i - 3).get();
            }
        }
        for (Future<?> answer : answers) {
            answer.get();
        }
        server.shutdown();
        System.gc(); // `live` counts only what has survived one
    }
}
