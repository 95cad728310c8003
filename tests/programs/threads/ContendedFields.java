import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Fields that the library marks as contended are a cache line or more from their neighbours. */
public class ContendedFields {
    @SuppressWarnings("removal")
    static long offset(String type, String name) throws Exception {
        Field unsafe = Unsafe.class.getDeclaredField("theUnsafe");
        unsafe.setAccessible(true);
        return ((Unsafe) unsafe.get(null)).objectFieldOffset(Class.forName("java.util.concurrent." + type).getDeclaredField(name));
    }

    static boolean areApart(String type, String first, String second) throws Exception {
        return Math.abs(offset(type, first) - offset(type, second)) >= 64;
    }

    public static void main(String[] args) throws Exception {
        System.out.println("padded class: " + (offset("atomic.Striped64$Cell", "value") >= 64));
        System.out.println("plain class: " + (offset("atomic.AtomicLong", "value") >= 64));
        System.out.println("across groups: " + areApart("ForkJoinPool$WorkQueue", "top", "base"));
        System.out.println("within a group: " + areApart("ForkJoinPool$WorkQueue", "top", "phase"));
    }
}
