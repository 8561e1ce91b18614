import java.util.concurrent.atomic.AtomicBoolean;
import sampler.Sampler;

/**
 * Starts and stops profiles while threads come and go.
 *
 * <p>Arguments: the library built from hostile.c, the number of profiles, and their options.
 */
public class Switching {
    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        AtomicBoolean isOver = new AtomicBoolean();
        Stress.inParallel(
            ()
                -> {
                try {
                    for (int i = Integer.parseInt(args[1]); i > 0; i--) {
                        Sampler.start(args[2]).close();
                    }
                } finally {
                    isOver.set(true);
                }
                return 0;
            },
            () -> {
                while (!isOver.get()) {
                    ThreadTrouble.churn();
                }
                return 0;
            });
    }
}
