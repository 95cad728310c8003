import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.classfile.Label;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntUnaryOperator;

/** Does a job of the kind {@code args[0]} and the size {@code args[1]}, and prints its milliseconds and peak megabytes. */
public class Scaling {
    record Node(Node next, long[] payload) {}

    /** A new class whose one method has this many branches. */
    static IntUnaryOperator generate(int number, int branches) throws Exception {
        byte[] file = ClassFile.of().build(ClassDesc.of("Generated" + number), type -> type
                .withInterfaceSymbols(ClassDesc.of(IntUnaryOperator.class.getName()))
                .withMethodBody(INIT_NAME, MTD_void, ClassFile.ACC_PUBLIC,
                        code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_())
                .withMethodBody("applyAsInt", MethodTypeDesc.of(CD_int, CD_int), ClassFile.ACC_PUBLIC, code -> {
                    for (int i = 0; i < branches; i++) {
                        Label skip = code.newLabel();
                        code.iload(1).sipush(1 << i % 12).iand().ifeq(skip);
                        code.iload(1).sipush(i * 2 + 3).imul().istore(1).labelBinding(skip);
                    }
                    code.iload(1).ireturn();
                }));
        return (IntUnaryOperator) MethodHandles.lookup().defineClass(file).getConstructor().newInstance();
    }

    public static void main(String[] args) throws Exception {
        int size = Integer.parseInt(args[1]);
        List<Object> kept = new ArrayList<>();
        long start = System.nanoTime();
        switch (args[0]) {
            case "live-megabytes" -> {
                Node chain = null;
                for (long i = 0; i < size * 16_384L; i++) chain = new Node(chain, new long[4]);
                kept.add(chain);
                System.gc();
            }
            case "method-branches" -> {
                IntUnaryOperator method = generate(0, size);
                for (int i = 0; i < 200_000; i++) method.applyAsInt(i);
            }
            case "classes" -> {
                for (int i = 0; i < size; i++) {
                    IntUnaryOperator method = generate(i, 4);
                    for (int k = 0; k < 100; k++) method.applyAsInt(k);
                    kept.add(method);
                }
            }
            default -> {
                CountDownLatch started = new CountDownLatch(size), finish = new CountDownLatch(1);
                for (int i = 0; i < size; i++) {
                    kept.add(Thread.ofPlatform().start(() -> {
                        started.countDown();
                        try {
                            finish.await();
                        } catch (InterruptedException e) {
                            throw new IllegalStateException(e);
                        }
                    }));
                }
                started.await();
                System.gc();
                finish.countDown();
                for (Object thread : kept) ((Thread) thread).join();
            }
        }
        long millis = (System.nanoTime() - start) / 1_000_000;
        String peak = Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("VmHWM")).findAny().orElseThrow();
        System.out.println(millis + " ms, " + Long.parseLong(peak.replaceAll("\\D", "")) / 1024 + " MB");
    }
}
