import flatjvm.ValueClass;
import flatjvm.Values;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/** The library's array code neither puts null into a null-restricted array nor invents an element. */
public class RestrictedArrays {
    @ValueClass
    record Cell(long key, String name) {
        @Override
        public String toString() {
            return name + key;
        }
    }

    interface Action {
        Object run() throws Throwable;
    }

    static void attempt(String what, Action action) {
        try {
            System.out.println(what + ": " + action.run());
        } catch (Throwable e) {
            System.out.println(what + ": " + e.getClass().getName());
        }
    }

    static Cell[] cells() {
        Cell[] cells = Values.newNullRestrictedArray(Cell.class, 3, new Cell(0, "z"));
        Arrays.setAll(cells, i -> new Cell(3 - i, "c"));
        return cells;
    }

    static void change(String what, java.util.function.Consumer<Cell[]> change) {
        Cell[] cells = cells();
        attempt(what, () -> {
            change.accept(cells);
            return "done";
        });
        System.out.println("  " + Arrays.toString(cells));
    }

    public static void main(String[] args) {
        attempt("class", () -> cells().getClass() == Cell[].class && (Object) cells() instanceof Record[]);
        attempt("copyOf", () -> Arrays.toString(Arrays.copyOf(cells(), 4)));
        attempt("copyOfRange", () -> Arrays.toString(Arrays.copyOfRange(cells(), 2, 4)));
        attempt("as objects", () -> Arrays.toString(Arrays.copyOf(cells(), 4, Object[].class)));
        attempt("clone", () -> cells().clone()[0] = null);
        attempt("stream", () -> Arrays.stream(cells()).map(Cell::key).toList());
        attempt("in a matrix", () -> Arrays.deepToString(new Cell[][] {cells(), new Cell[1]}));
        attempt("growing toArray", () -> Arrays.toString(new ArrayList<>(Collections.nCopies(4, (Cell) null)).toArray(cells())));
        attempt("null initial", () -> Values.newNullRestrictedArray(Cell.class, 0, null));
        attempt("negative length", () -> Values.newNullRestrictedArray(Cell.class, -1, new Cell(0, "")));
        change("sort", cells -> Arrays.sort(cells, Comparator.comparingLong(Cell::key)));
        change("overlapping copy", cells -> System.arraycopy(cells, 0, cells, 1, 2));
        change("fill with null", cells -> Arrays.fill(cells, null));
        change("Array.set", cells -> Array.set(cells, 0, null));
        change("List.set", cells -> Arrays.asList(cells).set(0, null));
        change("copy from nullable", cells -> System.arraycopy(new Cell[] {new Cell(9, "n"), null}, 0, cells, 0, 2));
        change("copy from objects", cells -> System.arraycopy(new Object[] {new Cell(9, "n"), null}, 0, cells, 0, 2));
        change("toArray's end mark", cells -> new ArrayList<>(List.of(new Cell(9, "n"))).toArray(cells));

        long refused = 0, sum = 0;
        Object[][] arrays = {new Cell[3], cells(), new Object[3]};
        for (int i = 0; i < 60_000; i++) {
            Object[] array = arrays[i % 3], longer = Arrays.copyOf(array, 4);
            sum += longer[3] == null && longer[1] == array[1] ? 1 : 0;
            try {
                array[1] = i % 1000 == 999 ? null : new Cell(i, "hot");
            } catch (NullPointerException e) {
                refused++;
            }
        }
        System.out.println("once hot: " + sum + " " + refused);
    }
}
