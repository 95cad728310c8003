//! `value class` and `value record` in programs that are run from source.

use std::fs;

use crate::support::{Outcome, flatjvm, run};
use crate::{ATTEMPT, assert_lines};

/// Runs the first file.
fn launch(options: &[&str], files: &[(&str, &str)]) -> Outcome {
    let folder = tempfile::Builder::new().prefix("größe src").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace('\n', "\r\n")).unwrap();
    }
    run(flatjvm().args(options).arg(folder.path().join(files[0].0)))
}

const PROGRAM: &str = r#"import flatjvm.*;
    abstract value class Shape { int sides; Shape(int sides) { this.sides = sides; } }
    value /* a comment */ @SuppressWarnings({"a", "b"}) class Square extends Shape {
        double side;
        Square(double side) { this.side = side; super(4); }
        int line() { return new Throwable().getStackTrace()[0].getLineNumber(); }
    }
    static class Holder { @NullRestricted Point point = new Point(0, 0); }
    record value(int value) {}
    void main() {
        value record Local(String value) {}
        value record = new value(1);
        IO.println(new Local("value class") == new Local("value class") && record != new value(1));
        IO.println((new Square(2) == new Square(2)) + " " + new Square(2).line());
        IO.println(Shape.class.isValue() + " " + Point.class.isValue() + " " + value.class.isValue() + " " + Integer.class.isValue());
        IO.println(Objects.hasIdentity(new Point(1, 2)) + " " + Objects.hasIdentity(record) + " " + Objects.hasIdentity(null));
        IO.println(Objects.requireIdentity("text", "why").length() + Values.newNullRestrictedArray(Point.class, 1, new Point(1, 2))[0].y());
        try { Objects.requireIdentity(new Point(1, 2)); } catch (IdentityException e) { IO.println(e.getMessage()); }
        attempt(() -> Objects.requireIdentity(new Point(1, 2), () -> "supplied"));
        attempt(() -> Objects.requireIdentity(null, "absent"));
        attempt(() -> new Holder().point = null);
    }"#;

#[test]
fn the_value_modifier_and_the_api_are_accepted() {
    let program = [PROGRAM, ATTEMPT].concat();
    let files = [("Main.java", program.as_str()), ("Point.java", "public value record Point(int x, int y) {}")];
    for (options, kinds) in [(&[][..], "true true false false"), (&["--enable-preview"], "true true false true")] {
        let expected = [
            "true",
            "true 6",
            kinds,
            "false true false",
            "6",
            "Point is not an identity class",
            "java.lang.IdentityException: supplied",
            "java.lang.NullPointerException: absent",
            "java.lang.NullPointerException: Cannot store null in the null-restricted field Main$Holder.point",
        ];
        assert_lines(launch(options, &files).success(), &expected);
    }
}

const EARLY_CONSTRUCTION: &str = r#"import java.util.function.*;
    static <T> T say(T what) { IO.print(what + " "); return what; }
    static abstract value class Shape {
        int sides = say(4);
        Shape() { super(); say(describe()); }
        Shape(long area) { super(); say("area=" + area); }
        abstract String describe();
    }
    static value class Square extends Shape {
        String unit = say("cm");
        Supplier<String> label = () -> "square";
        int letters = unit.length();
        long side;
        long area;
        { say("block"); }
        Square(long side) { say("body"); this.side = side; area = this.side * side + letters - 2; }
        Square(String unit) { side = unit.length(); area = side * this.side; super(area); say(describe()); }
        Square() { this(1); say("delegated"); }
        String describe() { return label.get() + ":" + area + unit; }
    }
    static value class Name {
        String text;
        int length;
        Name(String text) { this.text = text; length = this.text.length(); check(); }
        void check() { say("checked=" + length); }
    }
    int scale = 3;
    value class Inner { int base = scale; int scaled; Inner(int n) { scaled = base * n; } }
    void main() {
        new Square(3); IO.println();
        new Square("mm"); IO.println();
        new Square(); IO.println();
        int captured = new Name("abc").length;
        value class Local<T> { T item; int sum; Local(T item) { this.item = item; sum = captured + this.item.hashCode(); } }
        IO.println(new Inner(2).scaled + " " + new Local<>(4).sum + " " + (new Inner(2) == new Inner(2)));
    }"#;

#[test]
fn constructors_set_fields_before_the_superclass_runs() {
    let expected = [
        "cm body 4 square:9cm block ",
        "cm 4 area=4 block square:4cm ",
        "cm body 4 square:1cm block delegated ",
        "checked=3 6 7 true",
    ];
    assert_lines(launch(&[], &[("Main.java", EARLY_CONSTRUCTION)]).success(), &expected);
    for (early, error) in [("y = x; x = 1;", "might not have been initialized"), ("x = y = f();", "cannot reference")] {
        let source = format!("value class A {{ int x, y; int f() {{ return 0; }} A() {{ {early} super(); }} }}");
        launch(&[], &[("A.java", &source)]).failure(&[error]);
    }
}

#[test]
fn source_mode_sees_the_new_access_flags_under_preview() {
    let source = "import static java.lang.reflect.AccessFlag.*;
        value record Id(int id) {}
        void main() { IO.println(Id.class.getDeclaredFields()[0].accessFlags().contains(STRICT_INIT) + \" \" + IDENTITY); }";
    assert_eq!(launch(&["--enable-preview"], &[("Main.java", source)]).success(), "true IDENTITY\n");
}

#[test]
fn a_value_class_is_final_and_so_are_its_fields() {
    let source = "value class A {\n int x = 0;\n void f() { x++; } }\nclass B extends A {}";
    launch(&[], &[("A.java", source)]).failure(&["A.java:4: error: cannot inherit from final A"]);
    let source = source.replace(" extends A", "");
    launch(&[], &[("A.java", &source)]).failure(&["A.java:3: error: cannot assign a value to final variable x"]);
}

#[test]
fn fields_of_compiled_value_classes_are_flat() {
    let source = r#"value record Pair(long a, long b) {}
        static class Holder { Pair pair; }
        long used() { System.gc(); return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory(); }
        void main() {
            var holders = new Holder[500_000];
            long before = used();
            for (int i = 0; i < holders.length; i++) holders[i] = new Holder();
            IO.println(Math.round((used() - before) / 4e6) * 8 + " " + holders[0].pair);
        }"#;
    assert_eq!(launch(&[], &[("Main.java", source)]).success(), "32 null\n");
}

#[test]
fn a_module_can_have_values() {
    let main = r#"package app; public class Main { public static void main(String[] args) {
        System.out.println(flatjvm.Values.newNullRestrictedArray(Id.class, 1, new Id(1))[0] == new Id(1)); } }"#;
    let id = "package app; value record Id(int id) {}";
    let files = [("app/Main.java", main), ("app/Id.java", id), ("module-info.java", "module app {}")];
    assert_eq!(launch(&[], &files).success(), "true\n");
}
