import java.lang.foreign.*;
import java.lang.invoke.*;
import java.lang.reflect.Field;
import java.nio.*;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;

/** Arenas, segments, buffers, variable handles and sun.misc.Unsafe. */
public class MemoryAccess {
    static long counter = 5;
    static String label = "old";
    int number = 7;

    static void attempt(String what, java.util.concurrent.Callable<?> action) {
        try {
            System.out.println(what + ": " + action.call());
        } catch (Exception e) {
            System.out.println(what + ": " + e.getClass().getName());
        }
    }

    /** A compiler is free to check only once, before this loop, that the arena is open. */
    static long sum(ByteBuffer buffer, long count) {
        long sum = 0;
        for (long step = 0; step < count; step++) sum += buffer.get((int) step & 0xffff);
        return sum;
    }

    /** The segment is large enough to be unmapped when freed, so an access that is let through would crash. */
    static void closeUnderReaders() throws Exception {
        for (int round = 0; round < 10; round++) {
            Arena arena = Arena.ofShared();
            ByteBuffer buffer = arena.allocate(33 << 20).asByteBuffer();
            CountDownLatch reading = new CountDownLatch(1);
            Thread reader = Thread.ofPlatform().start(() -> {
                try {
                    for (int pass = 0; pass < 5; pass++) sum(buffer, 20_000);
                    reading.countDown();
                    sum(buffer, Long.MAX_VALUE);
                } catch (IllegalStateException closed) {
                    counter++;
                }
            });
            reading.await();
            Thread.sleep(5);
            arena.close();
            reader.join();
        }
        System.out.println("readers stopped: " + counter);
    }

    @SuppressWarnings("removal")
    static void unsafe() throws Exception {
        Field instance = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        var unsafe = (sun.misc.Unsafe) instance.get(null);
        Field label = MemoryAccess.class.getDeclaredField("label");
        unsafe.putObject(unsafe.staticFieldBase(label), unsafe.staticFieldOffset(label), new String("new"));
        System.gc();
        var blank = (MemoryAccess) unsafe.allocateInstance(MemoryAccess.class);
        long number = unsafe.objectFieldOffset(MemoryAccess.class.getDeclaredField("number"));
        System.out.println(MemoryAccess.label + " " + unsafe.compareAndSwapInt(blank, number, 0, -3) + " "
                + unsafe.getAndAddInt(blank, number, 1) + " " + unsafe.compareAndSwapInt(blank, number, -3, 0));
        byte[] bytes = new byte[11];
        unsafe.putLong(bytes, sun.misc.Unsafe.ARRAY_BYTE_BASE_OFFSET + 1L, 0x0102030405060708L);
        long address = unsafe.reallocateMemory(unsafe.allocateMemory(4), 16);
        unsafe.copyMemory(bytes, sun.misc.Unsafe.ARRAY_BYTE_BASE_OFFSET, null, address, 11);
        unsafe.setMemory(address + 4, 2, (byte) -1);
        System.out.println(Arrays.toString(bytes) + " " + unsafe.getShort(address + 3) + " " + unsafe.getByte(address + 5));
        unsafe.freeMemory(address);
        attempt("abstract", () -> unsafe.allocateInstance(Number.class));
    }

    public static void main(String[] args) throws Throwable {
        MemorySegment escaped;
        try (Arena arena = Arena.ofConfined()) {
            escaped = arena.allocateFrom(ValueLayout.JAVA_INT, 1, 2, 3, 4);
            System.out.println(Arrays.toString(escaped.toArray(ValueLayout.JAVA_INT.withOrder(ByteOrder.BIG_ENDIAN))));
            System.out.println(arena.allocateFrom("héllo").getString(0));
            attempt("outside", () -> escaped.get(ValueLayout.JAVA_LONG, 16));
        }
        attempt("closed", () -> escaped.get(ValueLayout.JAVA_INT, 0));

        Path file = Files.createTempFile("mapped", null);
        try (var channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            channel.map(FileChannel.MapMode.READ_WRITE, 0, 9).put((byte) 1).putDouble(2.5);
            System.out.println(HexFormat.of().formatHex(Files.readAllBytes(file)));
        } finally {
            Files.delete(file);
        }

        VarHandle handle = MethodHandles.lookup().findStaticVarHandle(MemoryAccess.class, "counter", long.class);
        System.out.println((long) handle.getAndAdd(-5L) + " " + handle.describeConstable().isPresent());
        VarHandle shorts = MethodHandles.arrayElementVarHandle(short[].class);
        short[] array = {1, -2, 3};
        System.out.println(shorts.compareAndSet(array, 1, (short) -2, (short) 9) + " " + Arrays.toString(array));
        closeUnderReaders();
        unsafe();
    }
}
