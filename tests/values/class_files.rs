//! JEP 401 and 539 class files. No javac writes them yet, so each replaces a stand-in that javac compiled.

use std::fs;

use crate::builder::{Builder, Method};
use crate::support::Classes;
use crate::{ATTEMPT, MODES, assert_lines};

const VALUE: u16 = 0x11;
const ABSTRACT_VALUE: u16 = 0x401;
const IDENTITY: u16 = 0x21;
const NULL_RESTRICTED: &str = "Ljdk/internal/vm/annotation/NullRestricted;";
const SUPER: &str = "aload_0; invokespecial java/lang/Object.<init>()V; return";

fn compile(stand_ins: &str, main: &str, built: impl IntoIterator<Item = Builder>) -> Classes {
    let source = format!("{stand_ins} class Main {{ {ATTEMPT} void main() throws Throwable {{ {main} }} }}");
    let classes = Classes::from_source("Main", &source);
    for class in built {
        fs::write(classes.path().join(format!("{}.class", class.name)), class.finish()).unwrap();
    }
    classes
}

/// `abstract value class Base { int x; }` and `value class Point extends Base { long y; }`.
fn point() -> [Builder; 2] {
    let mut base = Builder::preview("Base", ABSTRACT_VALUE);
    base.declare("final strict x:I", &[]);
    base.define(Method("<init>(I)V", &format!("aload_0; iload_1; putfield Base.x:I; {SUPER}")));
    let mut point = Builder::preview("Point", VALUE);
    (point.superclass, point.interfaces) = ("Base", vec!["java/io/Serializable"]);
    point.declare("final strict y:J", &[]);
    let body = "iload_1; ifeq a; a: unset y:J; frame this int long
        aload_0; lload_2; putfield Point.y:J; aload_0; iload_1; invokespecial Base.<init>(I)V; return";
    point.define(Method("<init>(IJ)V", body));
    [base, point]
}

const POINT: &str = "abstract class Base { int x; } final class Point extends Base { long y; Point(int x, long y) {} }";

#[test]
fn value_classes_inherit_fields() {
    let mut holder = Builder::preview("Holder", IDENTITY);
    let annotation = holder.annotation(NULL_RESTRICTED);
    holder.declare("point:LPoint;", &[annotation]);
    holder.define(Method("<init>(LPoint;)V", &format!("aload_0; aload_1; putfield Holder.point:LPoint;\n{SUPER}")));
    let main = r#"
        Point[] points = new Point[100];
        Holder holder = new Holder(new Point(0, 0));
        long sum = 0;
        for (int i = 0; i < 200_000; i++) {
            holder.point = new Point(i, holder.point.y + 1);
            points[i % 100] = holder.point;
            sum += points[i % 100] == new Point(i, i + 1) && holder.point != new Point(-1, i + 1) ? holder.point.x : 0;
        }
        IO.println(sum);
        attempt(() -> { synchronized ((Object) holder.point) { return 0; } });
        attempt(() -> holder.point = null);
        attempt(() -> { new java.io.ObjectOutputStream(new java.io.ByteArrayOutputStream()).writeObject(points[0]); return 0; });
        var x = Base.class.getDeclaredField("x");
        x.setAccessible(true);
        try { x.set(points[0], 1); } catch (IllegalAccessException e) { IO.println("refused"); }
        IO.println(x + " " + x.accessFlags() + " " + Point.class.accessFlags() + " " + Holder.class.accessFlags());
        IO.println(x.getClass().getMethod("isStrictInit").invoke(x));
        IO.println(Class.class.getMethod("isValue").invoke(Base.class));"#;
    let stand_ins = format!("{POINT} class Holder {{ Point point; Holder(Point point) {{}} }}");
    let classes = compile(&stand_ins, main, point().into_iter().chain([holder]));
    for mode in MODES {
        let expected = [
            "19999900000",
            "java.lang.IdentityException: Cannot synchronize on an instance of value class Point",
            "java.lang.NullPointerException: Cannot store null in the null-restricted field Holder.point",
            "java.io.InvalidClassException: Point; only a constructor can make one; use writeReplace",
            "refused",
            "final int Base.x [FINAL, STRICT_INIT] [PUBLIC, FINAL] [PUBLIC, IDENTITY]",
            "true",
            "true",
        ];
        assert_lines(classes.run(&[mode, "-esa", "--enable-preview", "Main"]).success(), &expected);
    }
    classes.run(&["Main"]).failure(&["Preview features are not enabled", "72.65535"]);
}

#[test]
fn a_value_cannot_extend_an_identity_class() {
    let [mut base, point] = point();
    base.flags |= IDENTITY;
    let outcome = compile(POINT, "new Point(1, 2);", [base, point]).run(&["--enable-preview", "Main"]);
    outcome.failure(&["IncompatibleClassChangeError", "Point extends the identity class Base"]);
}

#[test]
fn loadable_descriptors_are_only_a_hint() {
    let mut holder = Builder::preview("Holder", IDENTITY);
    let types = ["LPoint;", "LMissing;", "LHolder;", "I"];
    types.iter().for_each(|ty| holder.declare(&format!("field:{ty}"), &[]));
    let listed = types.map(|ty| holder.utf8(ty));
    holder.class_attribute("LoadableDescriptors", &[&[4], &listed[..]].concat());
    let main = r#"
        var loader = new ClassLoader(null) {
            protected Class<?> findClass(String name) throws ClassNotFoundException {
                IO.println(name);
                try (var in = Main.class.getResourceAsStream(name + ".class")) {
                    if (in == null) throw new ClassNotFoundException(name);
                    byte[] bytes = in.readAllBytes();
                    return defineClass(name, bytes, 0, bytes.length);
                } catch (java.io.IOException e) { throw new AssertionError(e); }
            }
        };
        loader.loadClass("Holder");"#;
    let classes = compile("", main, point().into_iter().chain([holder]));
    assert_lines(classes.run(&["--enable-preview", "Main"]).success(), &["Holder", "Point", "Base", "Missing"]);
}

#[test]
fn strict_statics_are_checked_as_they_are_initialized() {
    const CALL: &str = "ldc_w NAME; invokestatic Peek.$(Ljava/lang/String;)V";
    let cases = [
        ("Good", "SET; GET", "initialized"),
        ("Unset", "nop", "is unset after initialization"),
        ("Early", "GET; SET", "is read before it is set"),
        ("Again", "SET; GET; SET", "is set after it was read"),
        ("Reflected", "@reflect; SET", "is read before it is set"),
        ("ReflectedLate", "SET; @reflect", "initialized"),
        ("Getter", "@getter; SET", "is read before it is set"),
        ("GetterBetween", "SET; @getter; SET", "is set after it was read"),
        ("Variable", "@get; SET", "is read before it is set"),
        ("VariableBetween", "SET; @get; SET", "is set after it was read"),
        ("MutableUpdated", "@add", "is read before it is set"),
        ("MutableByVariable", "@set; @add; GET; @set", "initialized"),
        ("MutableBySetter", "@setter; GET", "initialized"),
    ];
    let build = |(name, body, _): (&'static str, &str, _)| {
        let call = |step: &str| step.strip_prefix('@').map_or(step.to_owned(), |method| CALL.replace('$', method));
        let body = body.split("; ").map(call).collect::<Vec<_>>().join("; ");
        let body = body.replace("SET", "iconst_1; putstatic NAME.s:I").replace("GET", "getstatic NAME.s:I; pop");
        let mut class = Builder::preview(name, IDENTITY);
        class.declare(if name.starts_with("Mutable") { "static strict s:I" } else { "static final strict s:I" }, &[]);
        let one = class.constant(3, &1i32.to_be_bytes());
        let constant = class.attribute("ConstantValue", &one.to_be_bytes());
        class.declare("static final strict constant:I", &[constant]);
        class.define(Method("static <clinit>()V", &(body.replace("NAME", name) + "; return")));
        class
    };
    let peek = r#"import java.lang.invoke.*;
        class Peek {
            static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
            static VarHandle handle(String name) throws Throwable { return LOOKUP.findStaticVarHandle(Class.forName(name), "s", int.class); }
            static void reflect(String name) throws Throwable { Class.forName(name).getDeclaredField("s").get(null); }
            static void getter(String name) throws Throwable { LOOKUP.findStaticGetter(Class.forName(name), "s", int.class).invoke(); }
            static void setter(String name) throws Throwable { LOOKUP.findStaticSetter(Class.forName(name), "s", int.class).invoke(1); }
            static void get(String name) throws Throwable { handle(name).getVolatile(); }
            static void set(String name) throws Throwable { handle(name).set(1); }
            static void add(String name) throws Throwable { handle(name).getAndAdd(1); }
        }"#;
    let main = cases.map(|(name, ..)| format!(r#"attempt(() -> Class.forName("{name}") + " initialized");"#)).concat();
    let classes = compile(peek, &main, cases.map(build));
    for mode in ["-Xint", "-Xmixed"] {
        let outcome = classes.run(&[mode, "-esa", "--enable-preview", "Main"]);
        assert_eq!(outcome.success().lines().count(), cases.len());
        for (line, (name, _, ending)) in outcome.stdout.lines().zip(cases) {
            assert!(line.contains(name) && line.ends_with(ending), "{name}: {line}");
        }
    }
}

#[test]
fn a_static_can_be_null_restricted() {
    let [base, mut point] = point();
    let mut holder = Builder::preview("Holder", IDENTITY);
    for class in [&mut point, &mut holder] {
        let annotation = class.annotation(NULL_RESTRICTED);
        class.declare("static origin:LPoint;", &[annotation]);
        let new = "new Point; dup; iconst_0; lconst_0; invokespecial Point.<init>(IJ)V";
        let body = format!("{new}; putstatic {}.origin:LPoint;\nreturn", class.name);
        class.define(Method("static <clinit>()V", &body));
    }
    let main = r#"
        var lookup = java.lang.invoke.MethodHandles.lookup();
        var handle = lookup.findStaticVarHandle(Holder.class, "origin", Point.class);
        int refusals = 0;
        for (int i = 1; i <= 30_000; i++) {
            Point next = i % 10_000 == 0 ? null : new Point(i, i);
            try { Point.origin = next; } catch (NullPointerException e) { refusals++; }
            try { handle.set(next); } catch (NullPointerException e) { refusals++; }
            try { handle.compareAndSet(Point.origin, next); } catch (NullPointerException e) { refusals++; }
            if ((Point) handle.get() != Point.origin) throw new AssertionError(i);
        }
        IO.println(refusals + " " + Holder.origin.x);
        attempt(() -> Holder.origin = null);
        attempt(() -> lookup.findStaticSetter(Holder.class, "origin", Point.class).invoke(null));
        attempt(() -> { Holder.class.getDeclaredField("origin").set(null, null); return Holder.origin; });"#;
    let stand_ins = POINT.replace("long y;", "long y; static Point origin;") + "class Holder { static Point origin; }";
    let classes = compile(&stand_ins, main, [base, point, holder]);
    for mode in MODES {
        let outcome = classes.run(&[mode, "--enable-preview", "Main"]);
        let lines: Vec<_> = outcome.success().lines().collect();
        let refusal = "java.lang.NullPointerException: Cannot store null in the null-restricted field Holder.origin";
        assert_eq!(lines[..2], ["9 29999", refusal]);
        assert!(lines.len() == 4 && lines[2..].iter().all(|line| line.contains("Exception")), "{lines:?}");
    }
}

#[test]
fn older_files_are_held_to_the_new_rules_only_under_preview() {
    let [mut restricted, mut early] = ["Restricted", "Early"].map(|name| {
        let mut class = Builder::new(69);
        class.name = name;
        class
    });
    let annotation = restricted.annotation(NULL_RESTRICTED);
    restricted.declare("text:Ljava/lang/String;", &[annotation]);
    early.define(Method("static f()V", "new java/lang/Object; ifnull a; a: frame; return"));
    let main = r#"for (var name : java.util.List.of("Restricted", "Early")) attempt(() -> Class.forName(name));"#;
    let classes = compile("", main, [restricted, early]);
    assert_lines(classes.run(&["Main"]).success(), &["class Restricted", "class Early"]);
    let outcome = classes.run(&["--enable-preview", "Main"]);
    let errors: Vec<_> = outcome.success().lines().filter_map(|line| line.split(':').next()).collect();
    assert_eq!(errors, ["java.lang.ClassFormatError", "java.lang.VerifyError"]);
}

#[test]
fn a_lookup_defines_value_classes() {
    let main = r#"
        var lookup = java.lang.invoke.MethodHandles.lookup();
        byte[] bytes = Main.class.getResourceAsStream("Point.class").readAllBytes();
        for (var type : java.util.List.of(lookup.defineHiddenClass(bytes, true).lookupClass(), lookup.defineClass(bytes))) {
            var make = type.getDeclaredConstructors()[0];
            IO.println(type.isHidden() + " " + (make.newInstance(1, 2) == make.newInstance(1, 2)));
        }"#;
    let classes = compile(POINT, main, point());
    assert_lines(classes.run(&["--enable-preview", "Main"]).success(), &["true true", "false true"]);
    classes.run(&["Main"]).failure(&["UnsupportedClassVersionError", "72.65535"]);
}
