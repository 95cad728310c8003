package com.sun.tools.javac.launcher;

import com.sun.source.tree.ModuleTree;
import com.sun.source.util.JavacTask;
import com.sun.tools.javac.api.JavacTool;
import com.sun.tools.javac.util.Context;
import java.io.IOException;
import java.io.Writer;
import java.util.ArrayList;
import java.util.List;
import javax.tools.DiagnosticListener;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;

/** Gives source mode a javac that knows of values. The VM sends the launcher's calls of {@code getTask} here. */
final class ValueCompilation {
    /** Only the first compilation is given the module's declaration. */
    private static volatile List<String> moduleOptions = List.of();

    private ValueCompilation() {}

    static JavacTask getTask(JavacTool tool, Writer out, JavaFileManager files,
            DiagnosticListener<? super JavaFileObject> listener, Iterable<String> options, Iterable<String> classes,
            Iterable<? extends JavaFileObject> units) throws IOException {
        return getTask(tool, out, files, listener, options, classes, units, new Context());
    }

    static JavacTask getTask(JavacTool tool, Writer out, JavaFileManager files,
            DiagnosticListener<? super JavaFileObject> listener, Iterable<String> options, Iterable<String> classes,
            Iterable<? extends JavaFileObject> units, Context context) throws IOException {
        List<String> words = new ArrayList<>();
        if (options != null) {
            for (String option : options) {
                words.add(option);
            }
            words.addAll(readingOfApi(tool, units));
        }
        JavacTask task = tool.getTask(out, files, listener, words, classes, units, context);
        // Only now does the context hold the file manager that --release asks for.
        JavaFileManager withApi = new ValueApiFiles(context.get(JavaFileManager.class));
        context.put(JavaFileManager.class, (JavaFileManager) null);
        context.put(JavaFileManager.class, withApi);
        task.addTaskListener(new ValueSyntax(context));
        return task;
    }

    /** The API is on the class path, which a program that is a module does not read unless it is told to. */
    private static List<String> readingOfApi(JavacTool tool, Iterable<? extends JavaFileObject> units)
            throws IOException {
        for (JavaFileObject unit : units) {
            if (unit.isNameCompatible("module-info", JavaFileObject.Kind.SOURCE)) {
                JavacTask parser = tool.getTask(Writer.nullWriter(), null, null, null, null, List.of(unit));
                ModuleTree module = parser.parse().iterator().next().getModule();
                if (module != null) {
                    moduleOptions = List.of("--add-reads", module.getName().toString().concat("=ALL-UNNAMED"));
                }
            }
        }
        return moduleOptions;
    }
}
