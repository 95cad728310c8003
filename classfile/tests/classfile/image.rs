//! Real classes: all of the JDK's, and any in the folder that `FLATJVM_EXTRA_CLASSES` names.

use crate::support::{World, check_decoded, classes_under, image_classes, parse};
use flatjvm_classfile::ErrorKind;

#[test]
fn every_class_parses_verifies_and_decodes() {
    let mut classes = image_classes(".*class");
    let in_image = classes.len();
    assert!(in_image > 20_000, "{in_image} classes");
    classes.extend(std::env::var_os("FLATJVM_EXTRA_CLASSES").iter().flat_map(|folder| classes_under(folder.as_ref())));
    let world = World::new(&classes);
    let (mut incomplete, mut inferred) = (0, 0);
    for (number, bytes) in classes.iter().enumerate() {
        let class = parse(bytes);
        match world.verify(&class) {
            // A library's optional dependencies may be absent.
            Err(error) if error.kind == ErrorKind::NoClassDefFound && number >= in_image => incomplete += 1,
            verdict => verdict.unwrap(),
        }
        for method in class.methods.iter().filter(|method| class.code(method).is_some()) {
            check_decoded(&class, method, &class.decode(method).unwrap());
        }

        let mut aged = class;
        aged.major = 49;
        match world.verify(&aged) {
            Ok(()) => inferred += 1,
            // Static and private interface methods are newer than inference.
            Err(error) if error.message.starts_with("Illegal type at constant pool entry") => {}
            Err(error) => assert_eq!(error.kind, ErrorKind::NoClassDefFound, "{error}"),
        }
    }
    println!(
        "{in_image} in the image, {} extra, {incomplete} incomplete, {inferred} inferred",
        classes.len() - in_image
    );
    assert!(inferred > classes.len() * 3 / 4);
}
