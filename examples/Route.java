import flatjvm.ValueClass;

/** A track from a GPS receiver. */
final class Route {
    /** Has no identity, so an array holds the coordinates themselves and not references to them. */
    @ValueClass
    record Point(int x, int y) {
        Point minus(Point other) {
            return new Point(x - other.x, y - other.y);
        }

        int blocks() {
            return Math.abs(x) + Math.abs(y);
        }
    }

    /** The distance travelled. A point is null where the receiver had no signal. */
    static long length(Point[] points) {
        long length = 0;
        Point last = points[0];
        for (int i = 1; i < points.length; i++) {
            Point next = points[i];
            if (next == null) continue;
            length += next.minus(last).blocks();
            last = next;
        }
        return length;
    }
}
