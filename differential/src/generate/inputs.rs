//! For each type, the methods that make a plain instance, draw an input from a `Trial`, and hash one.

use super::Generator;
use super::classes::{CELL_ARGUMENTS, Field, SUBCLASSES};
use super::types::PRIMITIVES;
use super::types::Type::{self, *};
use crate::code::{Code, code};

pub fn hash(ty: &Type, value: impl Into<Code>) -> Code {
    match ty {
        Boolean => code!("($ ? 1 : 0)", value.into()),
        // These give every NaN the same bits.
        Float => code!("Float.floatToIntBits($)", value.into()),
        Double => code!("Double.doubleToLongBits($)", value.into()),
        _ if ty.is_primitive() => value.into(),
        _ => code!("hash$($)", ty.tag(), value.into()),
    }
}

/// An input that can be null in a wild call.
pub fn input(ty: &Type) -> Code {
    input_or_null(ty, "t.wild(Trial.NULLS, 5)")
}

fn input_or_null(ty: &Type, is_null: &str) -> Code {
    match ty {
        Boolean => "t.below(3) == 0".into(),
        Float | Double => code!("($) t.real()", ty.java()),
        _ if ty.is_primitive() => code!("($) t.integer()", ty.java()),
        _ => code!("$ ? null : draw$(t)", is_null, ty.tag()),
    }
}

fn field_input(field: &Field) -> Code {
    input_or_null(&field.ty, if field.is_null_restricted { "false" } else { "t.wild(Trial.ELEMENTS, 12)" })
}

impl Generator {
    pub(super) fn declare_plumbing(&mut self, ty: &Type) {
        let (tag, java) = (ty.tag(), ty.java());
        if ty.is_primitive() || self.members.contains_key(&format!("some{tag}")) {
            return;
        }
        let (some, draw, hash) = (self.plain_instance(ty), self.draw(ty), self.hash_of_x(ty));
        self.declare(&format!("some{tag}"), code!("static $ some$() {\nreturn $;\n}\n", &java, &tag, some));
        self.declare(&format!("draw{tag}"), code!("static $ draw$(Trial t) {\n$}\n", &java, &tag, draw));
        let hash =
            code!("static long hash$($ x) {\nif (x == null) return 7;\nlong h = 1;\n$return h;\n}\n", &tag, java, hash);
        self.declare(&format!("hash{tag}"), hash);
        let parts = match ty {
            Maybe(inner) | Erased(inner) | Array(inner) => vec![(**inner).clone()],
            Shape => vec![Base],
            _ => self.fields_of(ty).into_iter().map(|field| field.ty).collect(),
        };
        parts.iter().for_each(|part| self.declare_plumbing(part));
    }

    pub(super) fn fields_of(&self, ty: &Type) -> Vec<Field> {
        match ty {
            Value(index) => self.values[*index].clone(),
            Cell => self.cell.clone(),
            _ => Vec::new(),
        }
    }

    /// The fields that a constructor takes.
    pub(super) fn arguments_of(&self, ty: &Type) -> Vec<Field> {
        self.fields_of(ty).into_iter().take(if *ty == Cell { CELL_ARGUMENTS } else { usize::MAX }).collect()
    }

    fn plain_instance(&self, ty: &Type) -> Code {
        match ty {
            Text => "\"text\"".into(),
            Integer => "1000".into(),
            Shape | Base => "(Base) First.make()".into(),
            Op => "x -> x + 1".into(),
            Maybe(_) => "null".into(),
            Erased(inner) => inner.simplest().into(),
            Array(_) => code!("shared$", ty.tag()),
            _ => {
                code!("new $($)", ty.java(), Code::list(self.arguments_of(ty).iter().map(|field| field.ty.simplest())))
            }
        }
    }

    fn draw(&mut self, ty: &Type) -> Code {
        let drawn = match ty {
            Text => "t.below(2) == 0 ? \"\\u0416uk\" : t.wild(Trial.LENGTHS, 2) ? \"\" : \"beetle\"".into(),
            Integer => "(int) t.integer()".into(),
            Op => "t.wild(Trial.CLASSES, 2) ? x -> x ^ 5 : t.wild(Trial.CLASSES, 2) ? Math::abs : x -> x * 3".into(),
            Base => {
                let usual = self.pick(&[1, 1, 2, 4]);
                let cases =
                    SUBCLASSES.iter().enumerate().map(|(index, class)| code!("k == $ ? $.make() : ", index, class.0));
                let choice = "int k = t.below(t.wild(Trial.CLASSES, 2) ? 4 : $);\nreturn (Base) ($null);\n";
                return code!(choice, usual, cases.collect::<Code>());
            }
            Shape => {
                let usual = self.pick(&["false", "true", "t.below(2) == 0"]);
                let value = Value(self.rng.usize(..self.values.len()));
                code!("($) != t.wild(Trial.CLASSES, 3) ? draw$(t) : drawBase(t)", usual, value.tag())
            }
            Maybe(inner) if **inner == Cell => "t.below(3) == 0 ? null : someCell()".into(),
            Maybe(inner) => code!("t.below(3) == 0 ? null : draw$(t)", inner.tag()),
            Erased(inner) => {
                let other = self.pick(&["\"other\"", "(Object) 4L", "someValue0()", "new int[1]"]);
                code!("t.wild(Trial.CLASSES, 9) ? $ : draw$(t)", other, inner.tag())
            }
            Array(element) => {
                let array = self.empty_array(element);
                let is_restricted = self.observes_values && !matches!(**element, Maybe(_));
                let is_null =
                    if is_restricted { "!strict && t.wild(Trial.ELEMENTS, 40)" } else { "t.wild(Trial.ELEMENTS, 40)" };
                let fill = "int n = t.length();\n$for (int i = 0; i < n; i++) a[i] = $;\nreturn a;\n";
                let drawn = match &**element {
                    Erased(inner) => code!(
                        "a.getClass() != Object[].class ? draw$(t) : $",
                        inner.tag(),
                        input_or_null(element, is_null)
                    ),
                    _ => input_or_null(element, is_null),
                };
                return code!(fill, array, drawn);
            }
            Cell => {
                let store = |field: &Field| match field.ty.element() {
                    Some(_) => code!("if (t.wild(Trial.ELEMENTS, 5)) c.$ = null;\n", &field.name),
                    None => code!("c.$ = $;\n", &field.name, field_input(field)),
                };
                let stores: Code = self.cell.iter().map(|field| store(field).statement()).collect();
                return code!("Cell c = someCell();\n$return c;\n", stores);
            }
            _ => code!("new $($)", ty.java(), Code::list(self.fields_of(ty).iter().map(field_input))),
        };
        code!("return $;\n", drawn)
    }

    /// Declares `a`, of length `n`, in one of the layouts that such an array can have.
    fn empty_array(&mut self, element: &Type) -> Code {
        let actual = if let Erased(inner) = element { inner } else { element };
        let mut layouts = vec![element.new_array("n"), actual.new_array("n")];
        let can_be_strict = self.observes_values && matches!(actual, Value(_));
        if can_be_strict {
            layouts.push(format!("Values.newNullRestrictedArray({}.class, n, {})", actual.java(), actual.simplest()));
        }
        let (usual, count) = (self.rng.usize(..layouts.len()), layouts.len());
        let cases: Code =
            layouts.iter().enumerate().map(|(index, layout)| code!("k == $ ? $ : ", index, layout)).collect();
        let declaration =
            "int k = t.wild(Trial.CLASSES, 2) ? t.below($) : $;\nboolean strict = k == 2;\n$[] a = $null;\n";
        code!(declaration, count, usual, element.java(), cases)
    }

    fn hash_of_x(&self, ty: &Type) -> Code {
        let mix = |part: Code| code!("h = h * 31 + $;\n", part);
        match ty {
            Text | Integer => mix("x.hashCode()".into()),
            Shape => mix("x.tag()".into()),
            Base => mix("x.tag() + x.state * 16".into()),
            Op => Code::default(),
            Maybe(inner) => mix(hash(inner, "x")),
            Erased(inner) => mix(code!("(x instanceof $ y ? $ : 3)", inner.java(), hash(inner, "y"))),
            Array(element) => code!("for ($ y : x) $", element.java(), mix(hash(element, "y"))),
            _ => {
                // Cells can form cycles, and arrays are hashed by themselves.
                let field_hash = |field: &Field| match field.ty.tag().contains("Cell") || field.ty.element().is_some() {
                    true => code!("(x.$ == null ? 0 : 1)", &field.name),
                    false => hash(&field.ty, code!("x.$", &field.name)),
                };
                self.fields_of(ty).iter().map(|field| mix(field_hash(field)).statement()).collect()
            }
        }
    }

    /// A static field of each type, and the methods that refill and hash them all.
    pub(super) fn declare_statics(&mut self) {
        let mut types = self.palette.clone();
        types.extend(PRIMITIVES.into_iter().filter(|ty| !self.palette.contains(ty)));
        // Cells refer to the shared arrays, so those are filled first.
        types.sort_by_key(|ty| ty.tag().contains("Cell"));
        let (mut refills, mut hashes) = (Vec::new(), Vec::new());
        for ty in &types {
            let name = format!("shared{}", ty.tag());
            let modifier = if self.one_in(12) { "volatile " } else { "" };
            self.declare(&name, code!("static $$ $;\n", modifier, ty.java(), &name));
            refills.push(code!("$ = $;\n", &name, input_or_null(ty, "t.wild(Trial.NULLS, 20)")).statement());
            hashes.push(code!("t.see($);\n", hash(ty, &name)).statement());
        }
        self.declare("refill", code!("static void refill(Trial t) {\n$}\n", Code::from_iter(refills)));
        self.declare("review", code!("static void review(Trial t) {\n$}\n", Code::from_iter(hashes)));
        self.declare("total", "static long total;\n".into());
    }
}
