/** An exception that a hot instruction throws keeps its message and its trace, and reaches the right handler. */
public class HotFaults {
    static int finished;
    static String text;

    static int fault(int kind, Object object, int[] array, int number) {
        return switch (kind) {
            case 0 -> text.length();
            case 1 -> array[number + 5];
            case 2 -> (Integer) object;
            case 3 -> 7 / number;
            default -> 1;
        };
    }

    static int ignored(int kind) {
        try {
            return fault(kind, "a", new int[2], 0);
        } catch (IndexOutOfBoundsException e) {
            return 20;
        } catch (NullPointerException | ClassCastException e) {
            return 300;
        } catch (RuntimeException e) {
            return 4000;
        }
    }

    static RuntimeException kept(int kind) {
        try {
            try {
                fault(kind, "a", new int[3], 0);
            } finally {
                finished++;
            }
            return null;
        } catch (RuntimeException e) {
            return e;
        }
    }

    /** Looks at the exception only on a path that has never run when this is compiled. */
    static String rarelyRead(int kind, boolean reads) {
        try {
            return "gave " + fault(kind, 1.5, new int[4], 0);
        } catch (RuntimeException e) {
            return reads ? e + " at " + e.getStackTrace()[0] : "";
        }
    }

    public static void main(String[] args) {
        long sum = 0;
        RuntimeException[] last = new RuntimeException[5];
        int repeats = 0;
        for (int i = 0; i < 25_000; i++) {
            sum += ignored(i % 5) + rarelyRead(i % 5, false).length();
            RuntimeException exception = kept(i % 5);
            if (exception != null && exception == last[i % 5]) repeats++;
            last[i % 5] = exception;
        }
        System.out.println(sum + " " + finished + " repeats=" + repeats);
        for (int kind = 0; kind < 4; kind++) {
            RuntimeException exception = last[kind];
            exception.addSuppressed(new Error());
            exception.initCause(new Error("cause"));
            System.out.println(exception + " " + java.util.List.of(exception.getStackTrace()));
            System.out.println(exception.getSuppressed().length + " " + exception.getCause());
            System.out.println(rarelyRead(kind, true));
        }
    }
}
