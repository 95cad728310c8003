/** Prices a year of tickets. Each season's branch first runs long after the method has been compiled. */
public class Fares {
    static final int TICKETS_PER_MONTH = 2_000_000;

    static int fare(int month, int zones) {
        int base = 240 + 60 * zones;
        if (month == 1) return base - 20;
        if (month == 3) return base + 10;
        if (month == 5) return base + 30;
        if (month == 6) return base + 80;
        if (month == 7) return base + 90;
        if (month == 9) return base - 10;
        if (month == 11) return base + 50;
        return base;
    }

    public static void main(String[] args) {
        long takings = 0;
        for (int month = 0; month < 12; month++) {
            for (int ticket = 0; ticket < TICKETS_PER_MONTH; ticket++) takings += fare(month, ticket % 5);
        }
        System.out.println(takings);
    }
}
