import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.StringWriter;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.tools.ToolProvider;

/**
 * Runs on HotSpot, in the folder of generated programs, so that javac warms up only once.
 *
 * <p>For each name on stdin it compiles {@code Name.java} and answers with one line: {@code ok}, or javac's
 * complaint. If the name is followed by {@code run}, it first writes the program's output to {@code Name.expected}.
 */
public final class Oracle {
    public static void main(String[] args) throws Exception {
        PrintStream answers = System.out;
        var javac = ToolProvider.getSystemJavaCompiler();
        var files = javac.getStandardFileManager(null, null, null);
        var options = List.of("-nowarn", "-proc:none", "-g", "-cp", "support", "-d", ".");
        var requests = new BufferedReader(new InputStreamReader(System.in));
        for (String request; (request = requests.readLine()) != null; ) {
            String[] words = request.split(" ");
            var complaints = new StringWriter();
            var source = files.getJavaFileObjects(words[0] + ".java");
            boolean compiles = javac.getTask(complaints, files, null, options, null, source).call();
            if (compiles && words.length > 1) run(words[0]);
            answers.println(compiles ? "ok" : complaints.toString().replace('\n', '\t'));
        }
    }

    private static void run(String name) throws Exception {
        try (var loader = new URLClassLoader(new URL[] {Path.of("").toUri().toURL()});
                var output = new PrintStream(Files.newOutputStream(Path.of(name + ".expected")))) {
            System.setOut(output);
            Batch.run(loader.loadClass(name));
        }
    }
}
