package com.sun.tools.javac.launcher;

import com.sun.source.util.JavacTask;
import com.sun.tools.javac.api.JavacTool;
import com.sun.tools.javac.util.Context;
import java.io.Writer;
import javax.tools.DiagnosticListener;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;

/** Gives source mode a javac that knows of values. The VM sends the launcher's calls of {@code getTask} here. */
final class ValueCompilation {
    private ValueCompilation() {}

    static JavacTask getTask(JavacTool tool, Writer out, JavaFileManager files,
            DiagnosticListener<? super JavaFileObject> listener, Iterable<String> options, Iterable<String> classes,
            Iterable<? extends JavaFileObject> units) {
        return getTask(tool, out, files, listener, options, classes, units, new Context());
    }

    static JavacTask getTask(JavacTool tool, Writer out, JavaFileManager files,
            DiagnosticListener<? super JavaFileObject> listener, Iterable<String> options, Iterable<String> classes,
            Iterable<? extends JavaFileObject> units, Context context) {
        JavacTask task = tool.getTask(out, files, listener, options, classes, units, context);
        // Only now does the context hold the file manager that --release asks for.
        JavaFileManager withApi = new ValueApiFiles(context.get(JavaFileManager.class));
        context.put(JavaFileManager.class, (JavaFileManager) null);
        context.put(JavaFileManager.class, withApi);
        task.addTaskListener(new ValueSyntax(context));
        return task;
    }
}
