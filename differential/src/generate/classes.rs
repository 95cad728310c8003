//! The types and classes of a program.

use super::Generator;
use super::types::Type::{self, *};
use crate::code::{Code, code};

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub is_null_restricted: bool,
}

impl Field {
    fn declaration(&self, modifier: &str) -> Code {
        let annotation = if self.is_null_restricted { "@NullRestricted " } else { "" };
        code!("$$$ $", annotation, modifier, self.ty.java(), &self.name)
    }
}

/// How many fields of a `Cell` its constructor takes.
pub const CELL_ARGUMENTS: usize = 3;

/// The subclasses of `Base`, with their superclasses.
pub const SUBCLASSES: [(&str, &str); 4] =
    [("First", "Base"), ("Second", "Base"), ("Third", "First"), ("Last", "Second")];

impl Generator {
    pub(super) fn declare_classes(&mut self) {
        for _ in 0..self.rng.usize(1..4) {
            let count = self.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 4, 6, 9]);
            let types: Vec<_> = (0..count).map(|_| self.value_field_type()).collect();
            let fields = self.fields(types);
            self.values.push(fields);
        }
        self.choose_palette();
        let mut types = self.palette.clone();
        types.retain(|ty| *ty != Cell && *ty != Cell.erased());
        self.rng.shuffle(&mut types);
        types.truncate(self.rng.usize(CELL_ARGUMENTS..10));
        self.cell = self.fields(types.into_iter().chain([Int, Cell.maybe()]).collect());

        for ty in [self.palette.clone(), vec![Shape]].concat() {
            self.declare_plumbing(&ty);
        }
        self.declare_statics();
        self.declare_cell();
        self.declare_shapes();
        self.declare("Op", "interface Op {\nint apply(int x);\n}\n".into());
        let late = "static final class Late {\nstatic final int SEEN = sharedInt++;\nstatic int count = 5;\n}\n";
        self.declare("Late", late.into());
        let stop = "static final class Stop extends RuntimeException {\nfinal int code;\n\
                    Stop(int code) {\nsuper(null, null, false, false);\nthis.code = code;\n}\n}\n";
        self.declare("Stop", stop.into());
    }

    fn value_field_type(&mut self) -> Type {
        let earlier = self.rng.choice(0..self.values.len()).map(Value);
        match (self.rng.u8(..10), earlier) {
            (0 | 1, Some(value)) => value,
            (2, Some(value)) => value.maybe(),
            (3, _) => self.pick(&[Text, Text.maybe(), Integer, Text.erased()]),
            (4, Some(value)) => value.erased(),
            _ => self.primitive(),
        }
    }

    fn fields(&mut self, types: Vec<Type>) -> Vec<Field> {
        let field = |(index, ty)| Field {
            name: format!("f{index}"),
            is_null_restricted: matches!(ty, Value(_)) && self.one_in(2),
            ty,
        };
        types.into_iter().enumerate().map(field).collect()
    }

    fn choose_palette(&mut self) {
        let mut types = vec![Int, Long, Cell, Int.array(), self.primitive().array(), self.primitive()];
        types.extend((0..self.values.len()).map(Value));
        for _ in 0..3 {
            let value = Value(self.rng.usize(..self.values.len()));
            let of_values = [value.clone(), value.clone(), value.clone().maybe(), value.erased()];
            let others = [Shape, Base, Op, Text, Integer, Cell.maybe(), Cell.erased(), Base.erased(), Shape.maybe()];
            types.extend([self.pick(&of_values), self.pick(&others)]);
        }
        for _ in 0..2 {
            let element = self.pick(&types[3..]);
            if element.element().is_none() || self.length < 20 {
                types.push(element.array());
            }
        }
        if self.has_kernels {
            types.extend([self.primitive().array(), self.pick(&[Float, Double]).array(), Value(0).array()]);
        }
        while let Some(ty) = types.pop() {
            if let Maybe(inner) | Erased(inner) | Array(inner) = &ty {
                types.push((**inner).clone());
            }
            if !self.palette.contains(&ty) {
                self.palette.push(ty);
            }
        }
    }

    fn declare_cell(&mut self) {
        let fields = self.cell.clone();
        let declare = |field: &Field| {
            let is_volatile = !field.is_null_restricted && self.one_in(12);
            code!("$;\n", field.declaration(if is_volatile { "volatile " } else { "" }))
        };
        let declarations: Code = fields.iter().map(declare).collect();
        let (given, others) = fields.split_at(CELL_ARGUMENTS);
        let defaults = others.iter().filter(|field| !field.ty.is_primitive() && !matches!(field.ty, Maybe(_)));
        let defaults: Code = defaults.map(|field| code!("$ = $;\n", &field.name, field.ty.simplest())).collect();
        let methods = "synchronized int bump(int x) {\nreturn count += 100 / x;\n}\nint count;\n";
        let constructor = constructor("Cell", given, defaults);
        self.declare("Cell", code!("static final class Cell {\n$$$}\n", declarations, constructor, methods));
    }

    fn declare_shapes(&mut self) {
        let (passed, returned) = self.shape_signature();
        let shape = "interface Shape {\nint tag();\n$ turn($ a);\ndefault int area(int x) {\nreturn x + tag();\n}\n}\n";
        self.declare("Shape", code!(shape, returned.java(), passed.java()));
        let methods = self.shape_methods(Base, 0, true);
        self.declare("Base", code!("abstract static class Base implements Shape {\nint state;\n$}\n", methods));
        for (index, (name, parent)) in SUBCLASSES.into_iter().enumerate() {
            let methods = self.shape_methods(Base, index + 1, false);
            // Typed as `Object`, so that verifying a caller does not load the class.
            let factory = code!("static Object make() {\nreturn new $();\n}\n", name);
            self.declare(name, code!("static class $ extends $ {\n$$}\n", name, parent, factory, methods));
        }
        for (index, fields) in self.values.clone().into_iter().enumerate() {
            let (name, methods) = (Value(index).java(), self.shape_methods(Value(index), index + 10, true));
            let class = if self.one_in(3) {
                let declarations: Code =
                    fields.iter().map(|field| code!("$;\n", field.declaration("final "))).collect();
                let constructor = constructor(&name, &fields, Code::default());
                code!("static final class $ implements Shape {\n$$", &name, declarations, constructor)
            } else {
                let components = Code::list(fields.iter().map(|field| field.declaration("")));
                code!("record $($) implements Shape {\n", &name, components)
            };
            self.declare(&name, code!("@ValueClass\n$$}\n", class, methods));
        }
    }

    /// What `Shape.turn` takes and gives.
    pub(super) fn shape_signature(&self) -> (Type, Type) {
        (Value(0), Value(self.values.len() - 1))
    }

    fn shape_methods(&mut self, this: Type, tag: usize, is_root: bool) -> Code {
        let (passed, returned) = self.shape_signature();
        let mut methods = vec![code!("public int tag() {\nreturn $;\n}\n", tag)];
        if is_root || self.one_in(2) {
            methods.push(self.instance_method(&this, "turn", passed, returned));
        }
        if self.rng.bool() {
            methods.push(self.instance_method(&this, "area", Int, Int));
        }
        methods.into_iter().collect()
    }
}

fn constructor(class: &str, fields: &[Field], rest: Code) -> Code {
    let parameters = Code::list(fields.iter().map(|field| code!("$ $", field.ty.java(), &field.name)));
    // Deoptimizing here finds the object half built.
    let pause = || code!("if (COLD && STEP == 4) total++;\n").statement();
    let store = |(index, field): (usize, &Field)| {
        code!("this.$ = $;\n$", &field.name, &field.name, if index == 0 { pause() } else { Code::default() })
    };
    let stores: Code = fields.iter().enumerate().map(store).collect();
    code!("$($) {\n$$}\n", class, parameters, stores, rest)
}
