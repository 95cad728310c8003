//! `-XX:ValueClasses`, `--check-values` and `--write-api`.

use std::fs;

use tempfile::TempDir;

use crate::assert_lines;
use crate::support::{Classes, flatjvm, jdk_tool, run};

const SHOP: &str = r#"package shop;
    import java.util.*;
    public class Main {
        interface Priced {}
        record Money(long cents, long tax) implements Priced {}
        record Key(int id) {}
        static final class Token { final int id = 1; }
        static final class Cart { Money total; }
        static long used() { System.gc(); return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory(); }
        static void unused(Key key, Object other, Key[] keys) throws Exception {
            synchronized (key) { other.wait(); }
            Map<Key, String> cache = new WeakHashMap<>();
            cache.put(other == null ? null : keys[0], "");
            if (key == null || (Key) other == key) System.identityHashCode(key);
        }
        public static void main(String[] args) {
            Cart[] carts = new Cart[200_000];
            long before = used();
            Arrays.setAll(carts, i -> new Cart());
            long size = Math.round((used() - before) / 1.6e6) * 8;
            System.out.println(size + " " + same(new Money(1, 2), new Money(1, 2)) + " " + same(carts[0], carts[1]));
        }
        static boolean same(Object a, Object b) { return a == b; }
    }"#;

#[test]
fn patterns_choose_value_classes() {
    let classes = Classes::from_source("Main", SHOP);
    let with = |patterns: &str| classes.run(&[&format!("-XX:ValueClasses={patterns}"), "shop.Main"]);
    assert_eq!(classes.run(&["shop.Main"]).success(), "16 false false\n");
    for name in ["shop.Main$Money", "shop.Main.Money", "*Money"] {
        let outcome = with(name);
        assert_eq!((outcome.success(), outcome.stderr.as_str()), ("32 true false\n", ""));
    }
    let outcome = with("shop.*,shop.Typo,java.lang.Integer");
    assert_eq!(outcome.success(), "32 true false\n");
    let notices = [
        "flatjvm: -XX:ValueClasses skips shop.Main: it is not final",
        "flatjvm: -XX:ValueClasses skips shop.Main$Cart: its field total is not final",
        "flatjvm: -XX:ValueClasses=shop.Typo matched no class that the program loaded, the JDK's aside",
        "flatjvm: -XX:ValueClasses=java.lang.Integer matched no class that the program loaded, the JDK's aside",
    ];
    assert_lines(&outcome.stderr, &notices);
    with("shop.Main.Cart").failure(&["shop.Main$Cart cannot be a value class: its field total is not final"]);
    with("a,,b").failure(&["Invalid option -XX:ValueClasses=a,,b"]);
}

#[test]
fn check_values_lists_candidates_and_risks() {
    let (classes, folder) = (Classes::from_source("Main", SHOP), TempDir::new().unwrap());
    fs::write(classes.path().join("Broken.class"), b"\xca\xfe").unwrap();
    let jar = folder.path().join("größe app.jar");
    run(jdk_tool("jar").arg("cf").arg(&jar).arg("-C").arg(classes.path()).arg(".")).success();
    let expected = [
        "Eligible (1):",
        "  shop.Main$Money",
        "Eligible, but their identity is relied on (2):",
        "  shop.Main$Key",
        "    shop.Main.unused(Main.java:11): locking, wait or notify would throw",
        "    shop.Main.unused(Main.java:13): a weak reference would throw",
        "    shop.Main.unused(Main.java:14): == would compare fields",
        "    shop.Main.unused(Main.java:14): the identity hash would depend on fields",
        "  shop.Main$Token",
        "    it inherits Object.equals, which would compare fields",
        "Not eligible (2):",
        "  shop.Main: it is not final",
        "  shop.Main$Cart: its field total is not final",
        "Could not be read (1):",
        "  Broken.class: Truncated class file",
    ];
    let check = |path: &std::path::Path| run(flatjvm().arg("--check-values").arg(path));
    assert_lines(check(&jar).success(), &expected);
    assert!(check(classes.path()).success().starts_with(&expected[..14].join("\n")));
    check(&folder.path().join("absent.jar")).failure(&["Cannot read", "absent.jar"]);
    check(&classes.path().join("Broken.class")).failure(&["Cannot read", "Broken.class"]);
}

#[test]
fn a_program_built_on_the_api_jar_runs_on_both_jvms() {
    let folder = TempDir::new().unwrap();
    let source = "@flatjvm.ValueClass record P(int x) {}
        void main() { IO.println(flatjvm.Values.newNullRestrictedArray(P.class, 1, new P(1))[0] == new P(1)); }";
    fs::write(folder.path().join("Main.java"), source).unwrap();
    let inside = |mut tool: std::process::Command, words: &[&str]| run(tool.current_dir(folder.path()).args(words));
    inside(flatjvm(), &["--write-api", "api.jar"]).success();
    inside(jdk_tool("javac"), &["-cp", "api.jar", "Main.java"]).success();
    assert_eq!(inside(jdk_tool("java"), &["-cp", "api.jar:.", "Main"]).success(), "false\n");
    assert_eq!(inside(flatjvm(), &["-cp", "api.jar:.", "Main"]).success(), "true\n");
    assert_eq!(inside(flatjvm(), &["Main"]).success(), "true\n");
    inside(flatjvm(), &["--write-api", "absent/api.jar"]).failure(&["Cannot write absent/api.jar"]);
}

#[test]
fn a_module_can_require_the_api_jar() {
    let folder = TempDir::new().unwrap();
    let source = "package app; public class Main { @flatjvm.ValueClass record P(int x) {}
        void main() { flatjvm.Values.newNullRestrictedArray(P.class, 1, new P(1))[0] = null; } }";
    fs::write(folder.path().join("Main.java"), source).unwrap();
    fs::write(folder.path().join("module-info.java"), "module app { requires flatjvm; }").unwrap();
    let inside = |mut tool: std::process::Command, words: &[&str]| run(tool.current_dir(folder.path()).args(words));
    inside(flatjvm(), &["--write-api", "api.jar"]).success();
    inside(jdk_tool("javac"), &["-p", "api.jar", "-d", "out", "Main.java", "module-info.java"]).success();
    inside(flatjvm(), &["-p", "api.jar:out", "-m", "app/app.Main"]).failure(&["null in a null-restricted array"]);
}

#[test]
fn values_that_hold_each_other_load_on_two_threads() {
    let source = r#"
        record Ping(Pong other) {}
        record Pong(Ping other) {}
        class Main extends ClassLoader {
            static { registerAsParallelCapable(); }
            final java.util.concurrent.CountDownLatch bothLocked = new java.util.concurrent.CountDownLatch(2);
            Main() { super(null); }
            protected Class<?> findClass(String name) {
                try (var in = Main.class.getResourceAsStream(name + ".class")) {
                    byte[] bytes = in.readAllBytes();
                    bothLocked.countDown();
                    bothLocked.await();
                    return defineClass(name, bytes, 0, bytes.length);
                } catch (Exception e) { throw new AssertionError(e); }
            }
            void main() throws Exception {
                var pong = new java.util.concurrent.FutureTask<>(() -> loadClass("Pong"));
                new Thread(pong).start();
                IO.println(loadClass("Ping") + ", " + pong.get());
            }
        }"#;
    let outcome = Classes::from_source("Main", source).run(&["-XX:ValueClasses=Ping,Pong", "Main"]);
    assert_eq!(outcome.success(), "class Ping, class Pong\n");
}
