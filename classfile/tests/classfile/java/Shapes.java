sealed interface Shapes {
    long LIMIT = -5_000_000_000L;

    @interface Mark {
        String[] value();
    }

    @Mark({"a", "b"})
    @Deprecated(since = "1")
    record Box<T>(T item) implements Shapes {}

    static Object make(int size) throws Exception {
        return new Object() {};
    }
}
