//! Methods' names, for people.

const LIBRARY_PACKAGES: [&str; 6] = ["java.", "javax.", "jdk.", "sun.", "com.sun.", "flatjvm."];
/// The classes through which lambdas, method handles and reflection reach their targets.
const PLUMBING: [&str; 7] = [
    "java.lang.invoke.LambdaForm$",
    "java.lang.invoke.DirectMethodHandle$Holder",
    "java.lang.invoke.DelegatingMethodHandle$Holder",
    "java.lang.invoke.Invokers$Holder",
    "java.lang.reflect.Method.invoke",
    "jdk.internal.reflect.DirectMethodHandleAccessor",
    "com.sun.tools.javac.launcher.",
];
const LAMBDA_CLASS: &str = "$$Lambda";

pub fn is_library(name: &str) -> bool {
    LIBRARY_PACKAGES.iter().any(|package| name.starts_with(package))
}

pub fn is_plumbing(name: &str) -> bool {
    name.contains(LAMBDA_CLASS) || PLUMBING.iter().any(|prefix| name.starts_with(prefix))
}

/// The package, the class and the method.
pub fn split(method: &str) -> (&str, &str, &str) {
    let (class, name) = method.rsplit_once('.').unwrap_or(("", method));
    let (package, class) = class.rsplit_once('.').unwrap_or(("", class));
    (package, class, name)
}

/// Without its package, or the number of a hidden class, which differs from run to run.
pub fn class_label(class: &str) -> String {
    let simple = class.split('/').next().unwrap_or(class).rsplit('.').next().unwrap_or(class);
    let host = simple.trim_end_matches(LAMBDA_CLASS);
    let suffix = if host == simple { "" } else { " lambda" };
    let is_numbered = host.contains(|letter: char| letter.is_ascii_digit());
    (if is_numbered { host.into() } else { host.replace('$', ".") }) + suffix
}

/// A lambda's body is named after the method that it is written in.
pub fn label(method: &str, first_line: Option<u32>) -> String {
    let (_, class, name) = split(method);
    let class = class_label(class);
    match (name.strip_prefix("lambda$").and_then(|rest| rest.rsplit_once('$')), first_line) {
        (Some((host, _)), Some(line)) => format!("{class}.{host} (lambda, line {line})"),
        (Some((host, number)), None) => format!("{class}.{host} (lambda {number})"),
        (None, _) => format!("{class}.{name}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lambdas_and_nested_classes_read_as_in_the_source() {
        assert_eq!(label("a.b.Main$Inner.lambda$run$0", Some(12)), "Main.Inner.run (lambda, line 12)");
        assert_eq!(label("Main.lambda$new$3", None), "Main.new (lambda 3)");
        assert_eq!(label("a.Main$$Lambda/0x0000000000000012.apply", None), "Main lambda.apply");
        assert_eq!(label("a.Main$1.run", None), "Main$1.run");
    }
}
