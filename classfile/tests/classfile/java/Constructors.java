class Constructors {
    static Object seen;

    record Checked(int x, Object y) {
        Checked {
            if (x < 0) throw new IllegalArgumentException();
        }

        Checked() {
            this(0, null);
            seen = this;
        }
    }

    final class Careful {
        final int x, twice;

        Careful(boolean flag) {
            Careful alias = this;
            x = flag ? 1 : 2;
            twice = 2 * alias.x;
            seen = this;
        }
    }

    static class Open {}

    static final class Mutable {
        int count;
    }

    static final class Locked {
        synchronized void touch(int[] how) {}
    }

    static final class Leaks {
        final int x;

        Leaks(boolean flag) {
            Object maybe = flag ? this : null;
            seen = maybe;
            x = 1;
        }
    }

    static final class Calls {
        final int x, hash;

        Calls() {
            x = 1;
            hash = hashCode();
        }
    }

    static final class Peeks {
        final int x;

        Peeks() {
            x = ((Peeks) this).x + 1;
        }
    }

    static class SetsLate {
        Object value;
        int other;

        SetsLate(int count) {
            for (int i = 0; i < count; i++) other += i;
            value = "";
            value = toString();
        }
    }

    static class Forgets {
        Object value;

        Forgets() {
            try {
                value = seen.toString();
            } catch (RuntimeException ignored) {
                seen = null;
            }
        }
    }

    static class SetsAnother {
        Object value;

        SetsAnother(SetsAnother other) {
            (other == null ? this : other).value = "";
        }
    }
}
