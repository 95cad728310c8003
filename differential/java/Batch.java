/** Runs the named programs in one JVM, with an empty line after the output of each. */
public final class Batch {
    public static void main(String[] names) throws Exception {
        for (String name : names) {
            run(Class.forName(name));
            System.out.println();
        }
    }

    static void run(Class<?> program) throws Exception {
        program.getMethod("main", String[].class).invoke(null, (Object) new String[0]);
    }
}
