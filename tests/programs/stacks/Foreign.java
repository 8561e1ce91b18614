import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/**
 * Java calls C, which calls Java, which calls C, through the foreign function interface.
 * Needs JDK 22.
 *
 * <p>Arguments: the library built from foreign.c, CPU seconds, the rounds of work in each leaf.
 */
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final FunctionDescriptor WORK = FunctionDescriptor.of(JAVA_LONG, JAVA_INT);
    static final MethodHandle CALL_WORK = LINKER.downcallHandle(WORK);
    // A critical call leaves the thread in Java state, with no frame anchor.
    static final MethodHandle CALL_CRITICAL =
        LINKER.downcallHandle(WORK, Linker.Option.critical(false));
    static final MethodHandle CALL_OUTER =
        LINKER.downcallHandle(FunctionDescriptor.of(JAVA_LONG, ADDRESS, JAVA_INT));

    static MemorySegment work;

    static long ordinary(int rounds) throws Throwable {
        return (long)CALL_WORK.invokeExact(work, rounds);
    }

    static long critical(int rounds) throws Throwable {
        return (long)CALL_CRITICAL.invokeExact(work, rounds);
    }

    static long callback(int rounds) {
        try {
            return ordinary(rounds) + critical(rounds);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static long descend(MemorySegment outer, MemorySegment callback, int rounds) throws Throwable {
        return (long)CALL_OUTER.invokeExact(outer, callback, rounds);
    }

    public static void main(String[] args) throws Throwable {
        System.load(args[0]);
        work = SymbolLookup.loaderLookup().find("foreign_work").get();
        MemorySegment outer = SymbolLookup.loaderLookup().find("foreign_outer").get();
        MethodHandle target =
            MethodHandles.lookup().findStatic(Foreign.class, "callback", WORK.toMethodType());
        MemorySegment callback = LINKER.upcallStub(target, WORK, Arena.global());
        int rounds = Integer.parseInt(args[2]);
        CpuBudget budget = CpuBudget.ofThread(args[1]);
        while (budget.remains()) {
            descend(outer, callback, rounds);
        }
    }
}
