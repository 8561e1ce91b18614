import java.io.File;
import java.util.Set;
import java.util.TreeSet;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.IMCThread;
import org.openjdk.jmc.common.item.Aggregators;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemCollection;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.ItemFilters;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.common.unit.UnitLookup;
import org.openjdk.jmc.common.util.FormatToolkit;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;
import org.openjdk.jmc.flightrecorder.jdk.JdkAttributes;
import org.openjdk.jmc.flightrecorder.jdk.JdkFilters;

/** Prints what Mission Control's parser finds in a JFR file. Needs Maven, and JDK 17. */
public class MissionControl {
    static long nanoseconds(IItemCollection events, String type) {
        IQuantity sum = events.getAggregate(Aggregators.sum(type, JfrAttributes.DURATION));
        return sum.clampedLongValueIn(UnitLookup.NANOSECOND);
    }

    public static void main(String[] args) throws Exception {
        IItemCollection events = JfrLoaderToolkit.loadEvents(new File(args[0]));
        Set<String> places = new TreeSet<>();
        long samples = 0;
        for (IItemIterable items : events.apply(JdkFilters.EXECUTION_SAMPLE)) {
            for (IItem item : items) {
                IMCThread thread =
                    JfrAttributes.EVENT_THREAD.getAccessor(items.getType()).getMember(item);
                IMCStackTrace stack =
                    JfrAttributes.EVENT_STACKTRACE.getAccessor(items.getType()).getMember(item);
                places.add(thread.getThreadName().split(" ")[0] + " in " +
                           FormatToolkit.getHumanReadable(stack.getFrames().get(0).getMethod()));
                samples++;
            }
        }
        IQuantity bytes = events.apply(ItemFilters.type("jdk.ObjectAllocationSample"))
                              .getAggregate(Aggregators.sum(JdkAttributes.SAMPLE_WEIGHT));
        System.out.println(places);
        System.out.println("cpu=" + samples + " alloc=" + bytes.longValue());
        System.out.println("monitor=" + nanoseconds(events, "jdk.JavaMonitorEnter"));
        System.out.println("park=" + nanoseconds(events, "jdk.ThreadPark"));
        System.out.println("collections=" + nanoseconds(events, "jdk.GCPhasePause"));
    }
}
