import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class GreetingTest {
    /** Surefire runs this in a JVM that it starts itself. */
    @Test
    public void theForkIsFlatjvm() {
        assertEquals("Hello from flatjvm", Greeting.text());
    }
}
