import flatjvm.ValueClass;

/** Converts a sensor's readings. It fails now and then, but not until the conversion has been compiled. */
public class Gaps {
    @ValueClass
    record Reading(int tenths, int offset) {}

    static int degrees(Reading reading) {
        return reading == null ? 0 : (reading.tenths() + reading.offset()) / 10;
    }

    static long day(Reading[] readings) {
        long sum = 0;
        for (Reading reading : readings) sum += degrees(reading);
        return sum;
    }

    public static void main(String[] args) {
        Reading[] readings = new Reading[24];
        for (int hour = 0; hour < readings.length; hour++) readings[hour] = new Reading(150 + 5 * hour, 3);
        long total = 0;
        for (int day = 1; day <= 500_000; day++) {
            boolean fails = day % 100_000 == 0;
            if (fails) System.out.println("Day " + day + " has a gap.");
            readings[12] = fails ? null : new Reading(210, 3);
            total += day(readings);
        }
        System.out.println(total);
    }
}
