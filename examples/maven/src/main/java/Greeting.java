public class Greeting {
    static String text() {
        return "Hello from " + System.getProperty("java.vm.name");
    }
}
