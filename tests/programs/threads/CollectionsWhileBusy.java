import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.Pipe;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Collections neither wait for nor disturb threads that are in C code, blocked in a read, or in a long loop. */
public class CollectionsWhileBusy {
    static volatile boolean done;
    static Object garbage;

    static String compress() throws Exception {
        int wrong = 0;
        for (int round = 0; !done || round < 5; round++) {
            byte[] plain = new byte[60_000], packed = new byte[70_000], unpacked = new byte[60_000];
            for (int i = 0; i < plain.length; i++) plain[i] = (byte) (i * i >> round % 9);
            try (Deflater deflater = new Deflater(); Inflater inflater = new Inflater()) {
                deflater.setInput(plain);
                deflater.finish();
                inflater.setInput(packed, 0, deflater.deflate(packed));
                inflater.inflate(unpacked);
            }
            if (!Arrays.equals(plain, unpacked)) wrong++;
        }
        return "corrupt round trips: " + wrong;
    }

    static int count(int[] cells, int limit) {
        int sum = 0;
        for (int i = 0; i < limit; i++) for (int j = 0; j < limit; j++) sum += cells[(i ^ j) & 15] ^ sum >> 3;
        return sum;
    }

    public static void main(String[] args) throws Exception {
        int[] cells = new int[16];
        for (int i = 0; i < 2000; i++) garbage = count(cells, 40);
        CountDownLatch counting = new CountDownLatch(1);
        // Nothing in this loop calls or allocates, and it outlasts the program.
        Thread.ofPlatform().daemon().start(() -> {
            counting.countDown();
            garbage = count(cells, Integer.MAX_VALUE);
        });
        counting.await();

        Pipe pipe = Pipe.open();
        Callable<String> read = () -> "read: " + new String(Channels.newInputStream(pipe.source()).readNBytes(5));
        try (var pool = Executors.newFixedThreadPool(2)) {
            Future<String> reader = pool.submit(read), compressor = pool.submit(CollectionsWhileBusy::compress);
            for (int round = 0; round < 20; round++) {
                for (int i = 0; i < 3000; i++) garbage = new byte[4000];
                System.gc();
            }
            done = true;
            pipe.sink().write(ByteBuffer.wrap("hello".getBytes()));
            System.out.println(reader.get());
            System.out.println(compressor.get());
        }
    }
}
