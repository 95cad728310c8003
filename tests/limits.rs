//! What happens at each limit: the program goes on, or gets a Java error or a clear refusal.

pub mod support;

use report::Event;

use support::{Classes, Outcome};

fn bailouts(events: &[Event]) -> Vec<(&str, &str)> {
    let bailouts = events.iter().filter_map(|event| match event {
        Event::Bailout { method, reason, .. } => Some((method.as_str(), reason.as_str())),
        _ => None,
    });
    bailouts.collect()
}

fn is_compiled(events: &[Event], name: &str) -> bool {
    events.iter().any(|event| matches!(event, Event::Compile { method, .. } if method == name))
}

/// Runs under `ulimit -v 4000000`.
fn run_in_4_gb(classes: &Classes, words: &[&str]) -> Outcome {
    let mut shell = support::isolated("sh");
    shell.args(["-c", "ulimit -v 4000000 && exec \"$@\"", "sh"]).arg(support::flatjvm().get_program());
    support::run(&mut classes.command(shell, words))
}

/// A `main` that prints the sum of `f(i)` for the first `calls` numbers.
fn summing(methods: &str, calls: u32) -> Classes {
    let main =
        format!("void main() {{ long sum = 0; for (int i = 0; i < {calls}; i++) sum += f(i); IO.println(sum); }}");
    Classes::from_source("Main", &(main + methods))
}

fn on_hotspot(classes: &Classes) -> String {
    support::run(&mut classes.command(support::jdk_tool("java"), &["Main"])).success().to_owned()
}

#[test]
fn a_huge_method_stays_interpreted() {
    let classes =
        summing(&format!("static int f(int x) {{ {} return x; }}", "x = x * x + (x >> 3);".repeat(7000)), 1500);
    let (outcome, events) = classes.run_logged(&["-Xbatch", "Main"]);
    assert_eq!(outcome.success(), on_hotspot(&classes));
    assert_eq!(bailouts(&events), [("Main.f", "it is too big")]);
}

#[test]
fn a_deep_and_wide_call_tree_is_inlined_only_in_part() {
    let level = |n: u32| {
        format!("static int g{n}(int x) {{ return (x & 1) == 0 ? g{m}(x >> 1) + 1 : g{m}(x * 3 >> 1); }}", m = n + 1)
    };
    let levels: String = (0..200).map(level).collect();
    let classes =
        summing(&(levels + "static int g200(int x) { return x; } static int f(int x) { return g0(x); }"), 3000);
    let (outcome, events) = classes.run_logged(&["-Xbatch", "Main"]);
    assert_eq!(outcome.success(), on_hotspot(&classes));
    assert!(is_compiled(&events, "Main.f") && bailouts(&events).is_empty());
}

#[test]
fn a_full_code_cache_leaves_the_rest_interpreted() {
    let classes = summing("static int f(int x) { return String.format(\"%08x %s\", x, x / 7.0).hashCode(); }", 3000);
    let (outcome, events) = classes.run_logged(&["-Xbatch", "-XX:ReservedCodeCacheSize=16k", "Main"]);
    assert_eq!(outcome.success(), on_hotspot(&classes));
    assert!(bailouts(&events).iter().any(|bailout| bailout.1 == "the code cache is full"));
}

#[test]
fn dead_code_makes_room_for_new() {
    // Each new case loses the method its code. All of those compilations together are far larger than the cache.
    let cases: String = (0..12).map(|n| format!("if (x / 500 == {n}) return x * {n} % (x + {n} + 1);")).collect();
    let classes = summing(&format!("static int f(int x) {{ {cases} return 0; }}"), 6000);
    let only = "-XX:CompileCommand=compileonly,Main::f";
    let (outcome, events) =
        classes.run_logged(&["-Xbatch", "-XX:CompileThreshold=100", only, "-XX:ReservedCodeCacheSize=4k", "Main"]);
    assert_eq!(outcome.success(), on_hotspot(&classes));
    assert!(events.iter().filter(|event| matches!(event, Event::Compile { .. })).count() >= 10);
    assert!(bailouts(&events).iter().all(|bailout| bailout.0 != "Main.f"));
}

#[test]
fn a_method_that_found_the_code_cache_full_is_compiled_once_there_is_room() {
    let methods: String = (0..60).map(|n| format!("static int f{n}(int x) {{ return x * x % 77 + {n}; }}")).collect();
    let calls: String = (0..60).map(|n| format!("for (int i = 0; i < 2000; i++) f{n}(i);")).collect();
    let source = format!(
        "import flatjvm.Jit;
        public class Main {{
            {methods}
            public static void main(String[] args) throws Exception {{
                var last = Main.class.getDeclaredMethod(\"f59\", int.class);
                {calls}
                System.out.println(Jit.tier(last));
                for (var method : Main.class.getDeclaredMethods()) Jit.deoptimize(method);
                for (int i = 0; i < 20_000; i++) f59(i);
                System.out.println(Jit.tier(last));
            }}
        }}"
    );
    let words = ["-Xbatch", "-XX:CompileCommand=compileonly,Main::f*", "-XX:ReservedCodeCacheSize=4k", "Main"];
    let (outcome, events) = Classes::from_source("Main", &source).run_logged(&words);
    assert_eq!(outcome.success(), "1\n2\n");
    assert_eq!(bailouts(&events).iter().filter(|it| **it == ("Main.f59", "the code cache is full")).count(), 1);
}

#[test]
fn a_panic_in_the_compiler_costs_only_that_method_unless_the_ir_is_verified() {
    let classes =
        summing("static int f(int x) { return x > 2000 ? g(x) : 1; } static int g(int x) { return x % 7; }", 9000);
    let panic = "-XX:CompileCommand=panic,Main::f";
    let (outcome, events) = classes.run_logged(&["-Xbatch", "-XX:-VerifyIR", panic, "Main"]);
    assert_eq!(outcome.success(), on_hotspot(&classes));
    std::assert_matches!(bailouts(&events)[..], [("Main.f", reason)] if reason.starts_with("the compiler failed"));
    assert!(is_compiled(&events, "Main.g") && !is_compiled(&events, "Main.f"));
    let fatal = classes.run(&["-Xbatch", "-XX:+VerifyIR", panic, "Main"]);
    assert!(fatal.stderr.contains("compiling Main.f(I)I") && fatal.stderr.contains("has crashed"), "{fatal}");
}

#[test]
fn a_heap_above_the_limit_is_refused() {
    support::run(support::flatjvm().args(["-Xmx33g", "-version"])).failure(&["33792 MB is too large", "31744 MB"]);
}

#[test]
fn too_many_threads_are_an_error_in_a_small_address_space() {
    let source = "void main() throws Exception {
        var end = new java.util.concurrent.Semaphore(0);
        var threads = new ArrayList<Thread>();
        try {
            while (true) threads.add(Thread.ofPlatform().start(end::acquireUninterruptibly));
        } catch (OutOfMemoryError e) {
            end.release(threads.size());
            for (Thread thread : threads) thread.join();
            IO.println(threads.size() > 50 ? e.getMessage() : threads.size());
        }
        Thread.ofPlatform().start(() -> IO.println(\"and then one more\")).join();
    }";
    let outcome = run_in_4_gb(&Classes::from_source("Main", source), &["Main"]);
    assert!(outcome.success().starts_with("unable to create native thread"), "{outcome}");
    assert!(outcome.stdout.ends_with("and then one more\n"), "{outcome}");
}

#[test]
fn a_heap_that_does_not_fit_the_address_space_is_refused() {
    let classes = Classes::from_source("Main", "void main() {}");
    run_in_4_gb(&classes, &["-Xmx8g", "Main"]).failure(&["could not reserve a heap of 8192 MB"]);
}

#[test]
fn exhaustion_in_compiled_code_is_a_java_error() {
    let source = "@flatjvm.ValueClass record Chain(long number, Object next) {}
    static Object chain(int length) {
        Object chain = null;
        for (int i = 0; i < length; i++) chain = new Chain(i, chain);
        return chain;
    }
    static Chain descend(Chain chain) {
        synchronized (Chain.class) { return new Chain(descend(new Chain(chain.number + 1, null)).number, chain); }
    }
    void main() {
        for (int round = 0; round < 3; round++) {
            try { descend(new Chain(0, null)); } catch (StackOverflowError e) { IO.print(Thread.holdsLock(Chain.class)); }
            try { chain(Integer.MAX_VALUE); } catch (OutOfMemoryError e) { IO.print(\" full \"); }
        }
        IO.println(chain(300_000) == chain(300_000));
    }";
    let outcome = Classes::from_source("Main", source).run(&["-Xbatch", "-Xmx40m", "Main"]);
    assert_eq!(outcome.success(), "false full false full false full true\n");
}

#[test]
fn a_frame_that_deoptimizes_in_a_full_heap_runs_its_handlers() {
    let source = "public class Main {
        static final Object LOCK = new Object();
        static final class Tally { long count; }
        static Object[] kept;
        static int handled;

        static long grow(int count) {
            Tally tally = new Tally();
            synchronized (LOCK) {
                try {
                    for (; tally.count < count; tally.count++) kept = new Object[] {kept};
                } catch (OutOfMemoryError e) {
                    handled++;
                }
            }
            return tally.count;
        }

        public static void main(String[] args) {
            for (int i = 0; i < 20_000; i++) grow(3);
            Thread.holdsLock(LOCK);
            for (int i = 0; i < 100; i++) {
                try { for (;;) kept = new Object[] {kept}; } catch (OutOfMemoryError e) {}
            }
            try { grow(Integer.MAX_VALUE); } catch (OutOfMemoryError e) { handled = -1; }
            kept = null;
            System.out.println(handled + \" \" + Thread.holdsLock(LOCK));
        }
    }";
    let words = ["-Xbatch", "-Xmx16m", "-XX:CompileCommand=exclude,Main::main", "Main"];
    assert_eq!(Classes::from_source("Main", source).run(&words).success(), "1 false\n");
}

#[test]
fn values_that_share_their_parts_compare_and_hash_at_once() {
    let source = "@flatjvm.ValueClass record Fork(Object left, Object right) {}
    static Object tower(Object base) {
        for (int i = 0; i < 200; i++) base = new Fork(base, base);
        return base;
    }
    void main() {
        IO.println(tower(null) == tower(null));
        IO.println(new Fork(tower(null), tower(null)) == new Fork(tower(Fork.class), tower(null)));
        IO.println(System.identityHashCode(tower(null)) == System.identityHashCode(tower(null)));
    }";
    assert_eq!(Classes::from_source("Main", source).run(&["Main"]).success(), "true\nfalse\ntrue\n");
}

#[test]
fn no_mapping_is_writable_and_executable() {
    let source = "void main() throws IOException {
        for (int i = 0; i < 5000; i++) String.valueOf(i);
        IO.println(Files.readString(Path.of(\"/proc/self/maps\")));
    }";
    let outcome = Classes::from_source("Main", source).run(&["-Xbatch", "Main"]);
    let permissions: Vec<_> = outcome.success().lines().filter_map(|line| line.split(' ').nth(1)).collect();
    assert!(permissions.contains(&"r-xs") && !permissions.iter().any(|it| it.contains("wx")), "{outcome}");
}

#[test]
fn a_full_disk_costs_only_the_event_log() {
    let outcome = summing("static int f(int x) { return x; }", 5000).run(&["-Xbatch", "--events", "/dev/full", "Main"]);
    assert_eq!(outcome.success(), "12497500\n");
    assert!(outcome.stderr.lines().count() == 1 && outcome.stderr.contains("/dev/full"), "{outcome}");
}

#[test]
fn the_statics_of_dead_loaders_do_not_fill_the_heap() {
    let source = "public class Main {
        public static class Plugin { static final byte[] TABLE = new byte[4 << 20]; }
        public static void main(String[] args) throws Exception {
            java.net.URL[] path = {Main.class.getProtectionDomain().getCodeSource().getLocation()};
            for (int i = 0; i < 100; i++) Class.forName(\"Main$Plugin\", true, new java.net.URLClassLoader(path, null));
            IO.println(java.lang.management.ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > 80);
        }
    }";
    assert_eq!(Classes::from_source("Main", source).run(&["-Xmx40m", "Main"]).success(), "true\n");
}

#[test]
fn loading_compiling_and_deoptimizing_hold_the_memory_level() {
    let classes = Classes::from_file(support::project("tests/soak/Soak.java"));
    let (outcome, events) = classes.run_logged(&["Soak", "rounds", "600"]);
    assert!(outcome.success().ends_with("level\n"), "{outcome}");
    assert!(events.iter().any(|event| matches!(event, Event::Compile { method, .. } if method.contains("Plugin"))));
}

#[test]
fn nothing_reaches_the_metadata_of_unloaded_classes_under_stress() {
    let classes = Classes::from_file(support::project("tests/soak/Soak.java"));
    // Without `-Xbatch`, classes die while the compiler is at work.
    for mode in [&["-Xbatch", "-XX:+StressDeopt"][..], &["-XX:StressInterval=20"]] {
        let words = [mode, &["-XX:CompileThreshold=50", "-XX:+StressGC", "Soak", "rounds", "60"]].concat();
        // The C library then overwrites what is freed.
        let outcome = support::run(classes.command(support::flatjvm(), &words).env("MALLOC_PERTURB_", "165"));
        assert!(outcome.success().ends_with("level\n"), "{outcome}");
    }
}

#[test]
fn dead_classes_are_freed_though_the_heap_never_fills() {
    let padding = "x".repeat(60_000);
    let source = format!(
        "public class Main {{
            static class Large {{ static final String PADDING = \"{padding}\"; }}
            static class Missing {{}}
            static class Orphan extends Missing {{ static final String PADDING = \"{padding}\"; }}
            static byte[] bytesOf(String name) throws Exception {{
                return Main.class.getResourceAsStream(name + \".class\").readAllBytes();
            }}
            public static void main(String[] args) throws Exception {{
                byte[] large = bytesOf(\"Main$Large\"), orphan = bytesOf(\"Main$Orphan\");
                var lookup = java.lang.invoke.MethodHandles.lookup();
                for (int i = 0; i < 4000; i++) {{
                    lookup.defineHiddenClass(large, false);
                    try {{ lookup.defineClass(orphan); }} catch (NoClassDefFoundError expected) {{}}
                }}
                var status = java.nio.file.Files.readString(java.nio.file.Path.of(\"/proc/self/status\"));
                System.out.print(status.replaceAll(\"(?s).*VmHWM:\\\\s*(\\\\d+).*\", \"$1\"));
            }}
        }}"
    );
    let classes = Classes::from_source("Main", &source);
    std::fs::remove_file(classes.path().join("Main$Missing.class")).unwrap();
    // Either kind of class would take 240 MB if it stayed.
    let peak_kb: u32 = classes.run(&["-Xms1g", "Main"]).success().parse().unwrap();
    assert!(peak_kb < 150 << 10, "{peak_kb} KB");
}

#[test]
fn touching_a_truncated_mapped_file_is_an_internal_error() {
    let source = "import java.nio.*;
    import java.nio.channels.FileChannel;
    static final int SIZE = 64 << 20;
    static long sum(ByteBuffer buffer, int passes) {
        long sum = 0;
        for (int pass = 0; pass < passes; pass++) for (int i = 0; i < 100; i++) sum += buffer.get(i) + buffer.getLong(i);
        return sum;
    }
    void main() throws Exception {
        Path path = Files.createTempFile(null, null);
        try (var file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            var buffer = file.map(FileChannel.MapMode.READ_WRITE, 0, SIZE);
            var handle = java.lang.invoke.MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());
            List<Runnable> accesses = List.of(
                () -> sum(buffer, 1),
                () -> buffer.putDouble(8, 1.5),
                () -> handle.getAndAdd(buffer, 16, 1),
                () -> buffer.get(0, new byte[1000]),
                () -> buffer.put(0, new byte[1000]),
                () -> buffer.asLongBuffer().get(new long[100]),
                () -> buffer.slice(0, 100).mismatch(ByteBuffer.allocate(100)));
            for (int i = 0; i < 3000; i++) accesses.forEach(Runnable::run);
            file.truncate(0);
            var all = new ArrayList<>(accesses);
            all.add(() -> sum(buffer, Integer.MAX_VALUE));
            all.add(() -> buffer.get(0, new byte[SIZE]));
            all.add(() -> MemorySegment.ofBuffer(buffer).fill((byte) 1));
            for (Runnable access : all) {
                try { access.run(); IO.print('.'); } catch (InternalError e) { IO.print('!'); }
            }
            file.write(ByteBuffer.wrap(new byte[] {7}), 0);
            IO.println(buffer.get(0));
        }
    }";
    let classes = Classes::from_source("Main", &format!("import java.lang.foreign.MemorySegment; {source}"));
    for mode in [&["-Xint"][..], &["-Xbatch", "-XX:CompileCommand=exclude,Main::main"]] {
        assert_eq!(classes.run(&[mode, &["Main"]].concat()).success(), "!!!!!!!!!!7\n", "{mode:?}");
    }
}

#[test]
fn the_jars_of_dead_loaders_do_not_stay_open() {
    let source = "import java.nio.file.*;
    public class Main {
        public static class Part {}
        public static class Plugin { Part part; }
        public static void main(String[] args) throws Exception {
            Path folder = Path.of(Main.class.getProtectionDomain().getCodeSource().getLocation().toURI());
            for (int i = 0; i < 300; i++) {
                Path jar = folder.resolve(i + \".jar\");
                try (var out = new java.util.zip.ZipOutputStream(Files.newOutputStream(jar))) {
                    out.putNextEntry(new java.util.zip.ZipEntry(\"Main$Plugin.class\"));
                    Files.copy(folder.resolve(\"Main$Plugin.class\"), out);
                }
                try (var loader = new java.net.URLClassLoader(new java.net.URL[] {jar.toUri().toURL()}, null)) {
                    loader.loadClass(\"Main$Plugin\");
                }
            }
            IO.println(Files.list(Path.of(\"/proc/self/fd\")).count() < 100);
        }
    }";
    assert_eq!(Classes::from_source("Main", source).run(&["Main"]).success(), "true\n");
}
