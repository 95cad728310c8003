//! JEP 401 and 539 class files. No javac writes them yet, so each replaces a stand-in that javac compiled.

use std::fs;

use crate::builder::{Builder, Method};
use crate::support::Classes;
use crate::{ATTEMPT, MODES, assert_lines};

const VALUE: u16 = 0x11;
const ABSTRACT_VALUE: u16 = 0x401;
const IDENTITY: u16 = 0x21;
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
    let annotation = holder.annotation("Ljdk/internal/vm/annotation/NullRestricted;");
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
        IO.println(java.lang.reflect.Modifier.toString(x.getModifiers()) + " " + Point.class.accessFlags());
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
            "final [PUBLIC, FINAL]",
            "true",
            "true",
        ];
        assert_lines(classes.run(&[mode, "--enable-preview", "Main"]).success(), &expected);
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
    const REFLECT: &str = "ldc_w NAME; invokestatic Peek.at(Ljava/lang/String;)V";
    let cases = [
        ("Good", "SET; GET", "initialized"),
        ("Unset", "nop", "is unset after initialization"),
        ("Early", "GET; SET", "is read before it is set"),
        ("Again", "SET; GET; SET", "is set after it was read"),
        ("Reflected", "REFLECT; SET", "is read before it is set"),
        ("ReflectedLate", "SET; REFLECT", "initialized"),
    ];
    let build = |(name, body, _): (&'static str, &str, _)| {
        let body = body.replace("SET", "iconst_1; putstatic NAME.s:I").replace("GET", "getstatic NAME.s:I; pop");
        let mut class = Builder::preview(name, IDENTITY);
        class.declare("static final strict s:I", &[]);
        let one = class.constant(3, &1i32.to_be_bytes());
        let constant = class.attribute("ConstantValue", &one.to_be_bytes());
        class.declare("static final strict constant:I", &[constant]);
        class.define(Method(
            "static <clinit>()V",
            &(body.replace("REFLECT", REFLECT).replace("NAME", name) + "; return"),
        ));
        class
    };
    let peek = r#"class Peek { static void at(String name) throws Exception { Class.forName(name).getDeclaredField("s").get(null); } }"#;
    let main = cases.map(|(name, ..)| format!(r#"attempt(() -> Class.forName("{name}") + " initialized");"#)).concat();
    let classes = compile(peek, &main, cases.map(build));
    for mode in ["-Xint", "-Xmixed"] {
        let outcome = classes.run(&[mode, "--enable-preview", "Main"]);
        assert_eq!(outcome.success().lines().count(), cases.len());
        for (line, (name, _, ending)) in outcome.stdout.lines().zip(cases) {
            assert!(line.contains(name) && line.ends_with(ending), "{name}: {line}");
        }
    }
}
