import flatjvm.NullRestricted;
import flatjvm.ValueClass;

/** Arithmetic on neighbouring fields, with edge values, spills, calls and failing checks between the steps. */
public class Pairs {
    @ValueClass
    record Complex(double re, double im) {
        Complex plus(Complex o) { return new Complex(re + o.re, im + o.im); }
        Complex times(Complex o) { return new Complex(re * o.re - im * o.im, re * o.im + im * o.re); }
        Complex over(Complex o) { return new Complex(re / o.re, im / o.im); }
        Complex root() { return new Complex(Math.sqrt(Math.abs(re)), Math.sqrt(Math.abs(im))); }
        Complex swapped() { return new Complex(-im, -re); }
    }

    @ValueClass
    record Colour(float r, float g, float b) {
        Colour mix(Colour o, float k) { return new Colour(r + (o.r - r) * k, g + (o.g - g) * k, b + (o.b - b) * k); }
        Colour turn(Colour o) { return new Colour(r * o.r - g * o.g, r * o.g + g * o.r, b / o.b); }
    }

    static final class Body {
        @NullRestricted Complex place = new Complex(1, 2);
        Colour colour = new Colour(1, 2, 3);
    }

    static final double[] EDGES = {1.5, -0.0, 0.0, 3, Double.MIN_VALUE, Double.POSITIVE_INFINITY, Double.NaN, -7e-3};
    static long hash;

    static void see(double value) { hash = hash * 31 + Double.doubleToLongBits(value); }

    static int recurse(int depth) { return depth == 0 ? 0 : recurse(depth - 1) + recurse(0); }

    static void step(Complex[] numbers, Colour[] colours, Body body, int i, int j) {
        Complex product = numbers[i].times(numbers[i + 1]).plus(body.place);
        Colour mixed = colours[i].mix(body.colour, 0.25f);
        int at = j + recurse(2);
        try {
            Complex other = numbers[at].root();
            numbers[8] = product.over(other).swapped();
            colours[8] = mixed.turn(colours[at]);
        } catch (ArrayIndexOutOfBoundsException | NullPointerException e) {
            numbers[8] = product;
            colours[8] = mixed;
        }
    }

    static double smaller(double a, double b, double ifSo, double ifNot) { return a < b ? ifSo : ifNot; }

    static float unlessAtLeast(float a, float b) { return !(a >= b) ? a * 2 : b - 1; }

    public static void main(String[] args) {
        Complex[] numbers = new Complex[10];
        Colour[] colours = new Colour[10];
        Body body = new Body();
        for (int n = 0; n < 30_000; n++) {
            double x = EDGES[n % 8], y = EDGES[n / 8 % 8];
            for (int i = 0; i < 8; i++) {
                numbers[i] = new Complex(x + i, y * i);
                colours[i] = new Colour((float) x * i, (float) y - i, n);
            }
            step(numbers, colours, body, n % 7, n < 20_000 || n % 500 != 0 ? n % 5 : 9 + n / 500 % 2);
            for (double part : new double[] {numbers[8].re(), numbers[8].im(), colours[8].r(), colours[8].g()}) see(part);
            see(colours[8].b() + smaller(x, y, n, -n));
            see(smaller(y, x, x, y));
            see(unlessAtLeast((float) x, (float) y));
            if (n % 10_000 == 9999) System.out.println(hash);
        }
    }
}
