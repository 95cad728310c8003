use std::fs;
use std::os::unix::ffi::OsStringExt;

use vm::{Mode, Program};

use super::*;
use crate::request::Action;

fn parse_with(variables: &[(&str, &str)], line: &str) -> (Result<Request>, Vec<String>) {
    let environment = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into());
    let mut notices = Vec::new();
    let words = words::split_variable("the test", line.as_ref()).unwrap();
    (parse(words, &environment, &mut |notice| notices.push(notice)), notices)
}

fn request(line: &str) -> Request {
    parse_with(&[], line).0.unwrap()
}

fn property<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.options.properties.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn file_with(suffix: &str, text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::Builder::new().prefix("größe ").suffix(suffix).tempfile().unwrap();
    fs::write(&file, text).unwrap();
    file
}

#[test]
fn words_after_the_main_class_are_the_programs() {
    let request = request("-Da=1 -Da=b=c -Dempty pkg.Main -Xint @file 'x y'");
    assert_eq!(request.action, Some(Action::Run(Program::Class("pkg.Main".into()))));
    assert_eq!(request.arguments, ["-Xint", "@file", "x y"]);
    assert_eq!(request.options.mode, Mode::Mixed);
    assert_eq!(property(&request, "sun.java.command"), Some("pkg.Main -Xint @file x y"));
    assert_eq!([property(&request, "a"), property(&request, "empty")], [Some("b=c"), Some("")]);
}

#[test]
fn only_the_programs_arguments_may_be_any_bytes() {
    let latin1 = || OsString::from_vec(b"gr\xf6\xdfe".to_vec());
    assert_eq!(parse(["Main".into(), latin1()], &|_| None, &mut drop).unwrap().arguments, [latin1()]);
    let error = parse(["-cp".into(), latin1()], &|_| None, &mut drop).unwrap_err();
    assert!(error.to_string().ends_with("is not valid UTF-8"), "{error}");
}

#[test]
fn the_class_path_comes_from_the_jar_then_options_then_the_environment() {
    let jar = file_with(".jar", "");
    let jar = jar.path().to_str().unwrap();
    let variable = [("CLASSPATH", "env")];
    for (variables, line, class_path) in [
        (&[][..], "Main", "."),
        (&[], "-m app", ""),
        (&variable, "Main", "env"),
        (&variable, "-cp a --class-path=b:c Main", "b:c"),
        (&variable, "-Djava.class.path=d Main", "d"),
        (&variable, &format!("-jar -cp a '{jar}'"), jar),
    ] {
        assert_eq!(property(&parse_with(variables, line).0.unwrap(), "java.class.path"), Some(class_path), "{line}");
    }
}

#[test]
fn module_options_become_numbered_properties() {
    let request =
        request("-p mods --add-opens a/b=c --add-opens=d/e=f -Djdk.module.addopens.2=x --module=app/p.Main -v");
    assert_eq!(request.action, Some(Action::Run(Program::Module("app/p.Main".into()))));
    assert_eq!(request.arguments, ["-v"]);
    assert_eq!(
        ["path", "addopens.0", "addopens.1", "addopens.2", "main"]
            .map(|name| property(&request, &format!("jdk.module.{name}"))),
        [Some("mods"), Some("a/b=c"), Some("d/e=f"), None, Some("app")]
    );
    assert_eq!(request.options.vm_arguments[..3], ["--module-path=mods", "--add-opens=a/b=c", "--add-opens=d/e=f"]);
}

#[test]
fn a_source_file_is_handed_to_the_jdks_source_launcher() {
    let source = file_with(".java", "");
    let path = source.path().to_str().unwrap();
    for (line, file) in [(format!("'{path}' x"), path), ("--source 21 script x".into(), "script")] {
        let request = request(&format!("--add-modules m {line}"));
        assert!(
            matches!(&request.action, Some(Action::Run(Program::Source(main))) if main.starts_with("jdk.compiler/"))
        );
        assert_eq!(request.arguments, [file, "x"]);
        assert_eq!(property(&request, "jdk.module.addmods.1"), Some("ALL-DEFAULT"));
        assert_eq!(property(&request, "jdk.internal.javac.source"), (file == "script").then_some("21"));
    }
    assert_eq!(request("absent.java").action, Some(Action::Run(Program::Class("absent.java".into()))));
}

#[test]
fn argument_files_expand_up_to_the_main_class() {
    let file = file_with("", "-cp \"my lib\"\r\n# a comment\r\nMain @first\r\n");
    let file = file.path().display();
    let expanded = request(&format!("-Xint '@{file}' @second"));
    assert_eq!(property(&expanded, "java.class.path"), Some("my lib"));
    assert_eq!(expanded.arguments, ["@first", "@second"]);
    for line in ["-cp @@lib Main", "--disable-@files -cp @lib Main"] {
        assert_eq!(property(&request(line), "java.class.path"), Some("@lib"));
    }
}

#[test]
fn variables_are_announced_and_apply_in_javas_order() {
    let variables = [("JAVA_TOOL_OPTIONS", "-Dx='a b'"), ("JDK_JAVA_OPTIONS", "-Dx=2"), ("_JAVA_OPTIONS", "-Dx=4")];
    let (request, notices) = parse_with(&variables, "-Dx=3 Main");
    let request = request.unwrap();
    assert_eq!(request.options.vm_arguments, ["-Dx=a b", "-Dx=2", "-Dx=3", "-Dx=4"]);
    assert_eq!(request.action, Some(Action::Run(Program::Class("Main".into()))));
    assert_eq!(
        notices,
        [
            "NOTE: Picked up JDK_JAVA_OPTIONS: -Dx=2",
            "Picked up JAVA_TOOL_OPTIONS: -Dx='a b'",
            "Picked up _JAVA_OPTIONS: -Dx=4"
        ]
    );
}

#[test]
fn variables_cannot_choose_the_program() {
    for value in ["-jar", "Other", "-m app", "-version", "-Xint -bogus"] {
        let error = parse_with(&[("JDK_JAVA_OPTIONS", value)], "Main").0.unwrap_err();
        assert!(error.to_string().ends_with("in environment variable JDK_JAVA_OPTIONS"), "{error}");
    }
}

#[test]
fn options_reach_their_fields_and_the_last_one_wins() {
    let request = request(
        "-Xmx1g -XX:MaxHeapSize=48m -Xms8m -XX:ThreadStackSize=512 -XX:MaxRAMPercentage=12.5 -XX:MaxDirectMemorySize=1k \
         -Xcomp -Xint -ea -da:p... -ea:p.C -XX:-FlattenValues -XX:+PrintInlining -XX:-PrintInlining \
         -XX:DisablePasses=cse,licm --events log Main",
    );
    assert_eq!(property(&request, "sun.nio.MaxDirectMemorySize"), Some("1024"));
    let options = request.options;
    assert_eq!([options.max_heap, options.initial_heap, options.stack_size], [48 << 20, 8 << 20, 512 << 10].map(Some));
    assert_eq!((options.max_ram_percentage, options.mode), (Some(12.5), Mode::Interpreted));
    assert_eq!(options.assertions, [("".into(), true), ("p...".into(), false), ("p.C".into(), true)]);
    assert!(options.keep_values_boxed && !options.print_inlining);
    assert_eq!(options.disabled_passes, ["cse", "licm"]);
    assert_eq!(options.events.log, Some("log".into()));
}

#[test]
fn tuning_flags_get_one_line() {
    let flags = "-server -XX:+UseG1GC -XX:CICompilerCount=1 -Xmn8m -XX:+Novel";
    let (request, notices) = parse_with(&[], &format!("{flags} -XX:+IgnoreUnrecognizedVMOptions Main"));
    assert!(request.unwrap().action.is_some());
    assert_eq!(notices, [format!("flatjvm: these options have no effect: {flags}")]);
}

#[test]
fn hotspots_flags_map_to_their_equivalents() {
    let flags = "-XX:TieredStopAtLevel=0 -XX:-DoEscapeAnalysis -XX:-Inline -XX:+Inline -XX:+TraceDeoptimization -XX:+PrintAssembly";
    let options = parse_with(&[], &format!("{flags} Main")).0.unwrap().options;
    assert_eq!((options.mode, options.events.print_deoptimization), (vm::Mode::Interpreted, true));
    assert_eq!([options.disabled_passes, options.compile_commands], [["escape"], ["print,*"]]);
    assert!(parse_with(&[], "-XX:TieredStopAtLevel=1 Main").1[0].contains("-Xint"));
}

#[test]
fn compile_commands_can_come_from_a_file() {
    let file = file_with("", "quiet\r\ndontinline,p/A.f # why\r\n\r\ninline,p/A.g\ninline,p/A.h\nexclude p/B run\n");
    let path = file.path().display();
    let request = request(&format!("'-XX:CompileCommandFile={path}' Main"));
    assert_eq!(request.options.compile_commands, ["dontinline,p/A.f", "exclude,p/B.run"]);
    assert_eq!(request.ignored, [format!("inline (in {path})")]);
}

#[test]
fn no_option_is_hidden_by_an_earlier_one() {
    for (index, option) in table::all().enumerate() {
        for name in option.names() {
            assert_eq!(table::all().position(|first| first.attached_value(name).is_some()), Some(index), "{name}");
        }
    }
}

#[test]
fn errors_name_their_cause() {
    for (line, message) in [
        ("-XX:+UseG1CG Main", "Unrecognized option: -XX:+UseG1CG\nDid you mean -XX:+UseG1GC?"),
        ("--frobnicate", "Unrecognized option: --frobnicate\nflatjvm --help lists"),
        ("-", "Unrecognized option: -\n"),
        ("-cp", "-cp requires a value: -cp PATH"),
        ("--events -Xint Main", "--events requires a value"),
        ("--profile Main.java input", "Invalid option --profile=Main.java: Main.java would be overwritten"),
        ("--events app.jar Main", "Invalid option --events=app.jar: app.jar would be overwritten"),
        ("--add-modules= Main", "Invalid option --add-modules=: the value is empty"),
        ("-jar", "-jar requires jar file specification"),
        ("-jar absent.jar", "Unable to access jarfile absent.jar: No such file"),
        ("--source 25 -jar a.jar", "Option -jar is not allowed with --source"),
        ("@absent", "could not open `absent': No such file"),
        ("-Xmx1q Main", "Invalid option -Xmx1q: expected a size"),
        ("-Xmx512 Main", "Invalid option -Xmx512: Too small maximum heap"),
        ("-Xss1k Main", "Invalid option -Xss1k: a thread's stack size must be"),
        ("-Xms2g -Xmx1g Main", "Initial heap size set to a larger value"),
        ("-XX:MaxRAMPercentage=NaN Main", "Invalid option -XX:MaxRAMPercentage=NaN: expected a number from 0 to 100"),
        ("--illegal-native-access=no Main", "Invalid option --illegal-native-access=no: expected one of allow,"),
        ("-Xlog:gc=loud Main", "Invalid option -Xlog:gc=loud: the level must be"),
        ("-javaagent:a.jar Main", "-javaagent:a.jar: flatjvm does not support this feature: Agents"),
    ] {
        let error = format!("{:#}", parse_with(&[], line).0.unwrap_err());
        assert!(error.starts_with(message), "{line}: {error}");
    }
}
