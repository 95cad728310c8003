package com.sun.tools.javac.launcher;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardLocation;
import jdk.internal.misc.ValueSupport;

/** Shows javac the built-in classes, and the members that the VM adds to the JDK's. */
final class ValueApiFiles extends ForwardingJavaFileManager<JavaFileManager> {
    private static final Set<String> AMENDED_PACKAGES = Set.of("java.lang", "java.lang.reflect", "java.util");
    private static final Set<String> AMENDED =
            Set.of("java.lang.Class", "java.lang.reflect.AccessFlag", "java.lang.reflect.Field", "java.util.Objects");
    private static final List<String> API =
            List.of("flatjvm.Jit", "flatjvm.NullRestricted", "flatjvm.ValueClass", "flatjvm.Values");

    ValueApiFiles(JavaFileManager files) {
        super(files);
    }

    @Override
    public Iterable<JavaFileObject> list(Location location, String pkg, Set<JavaFileObject.Kind> kinds, boolean recurse)
            throws IOException {
        Iterable<JavaFileObject> found = super.list(location, pkg, kinds, recurse);
        boolean isApi = location == StandardLocation.CLASS_PATH && pkg.equals("flatjvm");
        if (!kinds.contains(JavaFileObject.Kind.CLASS) || !(isApi || AMENDED_PACKAGES.contains(pkg))) {
            return found;
        }
        List<JavaFileObject> files = new ArrayList<>();
        for (String name : isApi ? API : List.<String>of()) {
            files.add(new Served(name, null));
        }
        for (JavaFileObject file : found) {
            String name = file.getKind() == JavaFileObject.Kind.CLASS ? inferBinaryName(location, file) : "";
            files.add(AMENDED.contains(name) ? new Served(name, file) : file);
            if (name.equals("java.lang.Object")) {
                files.add(new Served("java.lang.IdentityException", null));
            }
        }
        return files;
    }

    @Override
    public String inferBinaryName(Location location, JavaFileObject file) {
        return file instanceof Served served ? served.binaryName : super.inferBinaryName(location, file);
    }

    /** A class file that comes from the VM. */
    private static final class Served extends SimpleJavaFileObject {
        private final String binaryName;
        /** Null for a built-in class. */
        private final JavaFileObject original;

        Served(String binaryName, JavaFileObject original) {
            super(URI.create("flatjvm:/".concat(binaryName.replace('.', '/')).concat(".class")), Kind.CLASS);
            this.binaryName = binaryName;
            this.original = original;
        }

        @Override
        public InputStream openInputStream() throws IOException {
            String name = binaryName.replace('.', '/');
            if (original == null) {
                return new ByteArrayInputStream(ValueSupport.builtInClass(name));
            }
            try (InputStream in = original.openInputStream()) {
                return new ByteArrayInputStream(ValueSupport.amend(name, in.readAllBytes()));
            }
        }
    }
}
