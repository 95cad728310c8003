//! Methods, calls of them, and the loops that put them on trial.

use super::Generator;
use super::inputs::{hash, input};
use super::loops::Loop;
use super::types::Type::{self, *};
use crate::code::{Code, code};

/// What every method knows of the current call, as parameters or from static fields. See `Trial.java`.
const SETTINGS: [(&str, &str); 7] = [
    ("int", "lo"),
    ("int", "hi"),
    ("int", "off"),
    ("int", "step"),
    ("int", "base"),
    ("long", "far"),
    ("boolean", "cold"),
];

/// Roughly how many expressions a call on trial may evaluate in any one of its calls or loops.
const BUDGET: u32 = 2500;
const RECURSION_DEPTH: u32 = 3;

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub is_final: bool,
}

#[derive(Clone)]
pub struct Method {
    pub name: String,
    settings: Vec<(&'static str, &'static str)>,
    parameters: Vec<Variable>,
    pub result: Type,
    is_recursive: bool,
    cost: u32,
}

impl Method {
    /// Each with its Java type.
    pub fn declared_parameters(&self) -> Vec<(String, String)> {
        let depth = self.is_recursive.then_some(("int", "depth"));
        let own = |(ty, name): (&str, &str)| (ty.to_owned(), name.to_owned());
        let parameters = self.parameters.iter().map(|parameter| (parameter.ty.java(), parameter.name.clone()));
        depth.map(own).into_iter().chain(parameters).chain(self.settings.iter().copied().map(own)).collect()
    }
}

/// The state of the method being written.
#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    pub loops: Vec<Loop>,
    /// Expressions that can be written again, each with its type and the number of loops that were around it.
    pub repeatable: Vec<(Code, Type, usize)>,
    pub result: Option<Type>,
    /// A bit for each production that the method does without.
    pub left_out: u64,
    /// How often the code being written runs in one call.
    pub passes: u32,
    pub cost: u32,
    pub budget: u32,
    /// Whether it may call methods that might call it back.
    pub makes_virtual_calls: bool,
    /// Whether loops are kept to the plain shapes that the loop passes like best.
    pub is_kernel: bool,
}

impl Generator {
    pub(super) fn can_afford(&self, cost: u32) -> bool {
        self.scope.passes * cost <= self.scope.budget
    }

    fn enter(&mut self, variables: Vec<Variable>, result: &Type, budget: u32) {
        let left_out = (0..self.rng.u8(1..4)).fold(u64::MAX, |bits, _| bits & self.rng.u64(..));
        self.scope = Scope { variables, result: Some(result.clone()), left_out, passes: 1, budget, ..Scope::default() };
    }

    fn variable(&mut self, prefix: &str, ty: Type) -> Variable {
        Variable { name: self.name(prefix), ty, is_final: self.one_in(3) }
    }

    fn signature(&mut self, prefix: &str, types: Vec<Type>) -> Method {
        let share = self.rng.u32(1..5);
        Method {
            name: self.name(prefix),
            settings: SETTINGS.into_iter().filter(|_| self.one_in(share)).collect(),
            parameters: types.into_iter().map(|ty| self.variable("p", ty)).collect(),
            result: self.pick(&self.palette.clone()),
            is_recursive: false,
            cost: 0,
        }
    }

    /// A few types, so that several variables share one.
    fn parameter_types(&mut self) -> Vec<Type> {
        let favourites: Vec<_> = (0..self.rng.usize(1..6)).map(|_| self.pick(&self.palette.clone())).collect();
        (0..self.pick(&[1, 2, 3, 3, 4, 5, 6, 11])).map(|_| self.pick(&favourites)).collect()
    }

    fn body(&mut self, given: &[(&str, &str)], locals: usize, middle: impl FnOnce(&mut Self) -> Code) -> Code {
        let mut parts = Vec::new();
        for _ in 0..locals {
            let ty = if self.one_in(3) { self.primitive() } else { self.any_type() };
            let (initial, local) = (self.expression(&ty, 2), self.variable("v", ty));
            parts.push(code!("$ $ = $;\n", local.ty.java(), &local.name, initial).statement());
            self.scope.variables.push(local);
        }
        parts.push(middle(self));
        for Variable { name, ty, .. } in self.scope.variables.clone() {
            if ty.element().is_none() && !self.one_in(3) {
                parts.push(code!("sum = sum * 31 + $;\n", hash(&ty, name)).statement());
            }
        }
        let result = self.scope.result.clone().expect("a method has a result");
        let rest =
            code!("long sum = 0;\n$total += sum;\nreturn $;\n", Code::from_iter(parts), self.expression(&result, 2));
        let text = rest.flatten();
        let needed = SETTINGS.iter().filter(|setting| !given.contains(setting) && text.contains(setting.1));
        needed.map(|(ty, name)| code!("$ $ = $;\n", ty, name, name.to_uppercase()).statement()).chain([rest]).collect()
    }

    fn define(&mut self, method: &mut Method, locals: usize, middle: impl FnOnce(&mut Self) -> Code) {
        let body = self.body(&method.settings, locals, middle);
        let parameters = Code::list(method.declared_parameters().iter().map(|(ty, name)| format!("{ty} {name}")));
        let modifier = if self.one_in(10) { "synchronized " } else { "" };
        let definition =
            code!("static $$ $($) {\n$}\n", modifier, method.result.java(), &method.name, parameters, body);
        self.declare(&method.name, definition);
        method.cost = self.scope.cost * if method.is_recursive { RECURSION_DEPTH + 1 } else { 1 };
    }

    pub(super) fn instance_method(&mut self, this: &Type, name: &str, passed: Type, result: Type) -> Code {
        let parameter = self.variable("p", passed);
        let header = code!("public $ $($ $)", result.java(), name, parameter.ty.java(), &parameter.name);
        self.enter(vec![Variable { name: "this".into(), ty: this.clone(), is_final: true }, parameter], &result, 0);
        let count = self.rng.usize(..2);
        code!("$ {\n$}\n", header, self.body(&[], 0, |generator| generator.statements(count, 1)))
    }

    pub(super) fn helper(&mut self) {
        let types = self.parameter_types();
        let mut method = Method { is_recursive: self.one_in(3), ..self.signature("helper", types) };
        let budget = self.pick(&[0, 100, 400]);
        self.enter(method.parameters.clone(), &method.result, budget);
        self.scope.makes_virtual_calls = true;
        let (callee, locals, count) = (method.clone(), self.rng.usize(..3), self.rng.usize(..3));
        self.define(&mut method, locals, |generator| {
            let mut parts = vec![generator.statements(count, 2)];
            if callee.is_recursive {
                let call = generator.call_of(&callee, "depth - 1", 2);
                let user = match generator.assignable(&callee.result) {
                    Some(variable) => code!("$ = $", variable, call),
                    None => code!("sum += $", hash(&callee.result, call)),
                };
                parts.push(code!("if (depth > 0) $;\n", user).statement());
            }
            parts.into_iter().collect()
        });
        if self.one_in(6) {
            method.name = self.through_handle(&method);
        }
        self.methods.push(method);
    }

    fn call_of(&mut self, method: &Method, recursion: &str, depth: u32) -> Code {
        self.scope.cost += self.scope.passes * method.cost;
        let mut arguments = Vec::from_iter(method.is_recursive.then(|| Code::from(recursion)));
        arguments.extend(method.parameters.iter().map(|parameter| self.expression(&parameter.ty, depth)));
        arguments.extend(method.settings.iter().map(|setting| setting.1.into()));
        code!("$($)", &method.name, Code::list(arguments))
    }

    /// A call of a helper whose result passes `test`.
    pub(super) fn call(&mut self, test: impl Fn(&Type) -> bool, depth: u32) -> Option<(Code, Type)> {
        let methods = self.methods.iter().filter(|method| test(&method.result) && self.can_afford(method.cost));
        let method = self.rng.choice(methods.cloned().collect::<Vec<_>>())?;
        let recursion = format!("step & {RECURSION_DEPTH}");
        Some((self.call_of(&method, &recursion, depth), method.result))
    }

    /// Declares a method and one that tries it, and gives the name of the latter.
    pub(super) fn trial(&mut self) -> String {
        let is_kernel = self.has_kernels || self.one_in(8);
        let mut types = self.parameter_types();
        if is_kernel {
            self.scope = Scope::default();
            let is_flat = |ty: &Type| ty.element().is_some_and(|element| element.is_primitive() || element.is_value());
            let [array, other] = [(); 2].map(|()| self.type_where(is_flat).unwrap_or(Int.array()));
            types = vec![array.clone(); self.rng.usize(1..4)];
            types.extend(array.element().cloned().into_iter().chain([Int]).chain(self.rng.bool().then_some(other)));
        }
        let mut method = self.signature("method", types);
        self.enter(method.parameters.clone(), &method.result, if is_kernel { 0 } else { BUDGET });
        (self.scope.is_kernel, self.scope.makes_virtual_calls) = (is_kernel, !is_kernel);
        let (locals, count) = (self.rng.usize(1..if is_kernel { 3 } else { 9 }), self.rng.usize(1..6));
        self.define(&mut method, locals, |generator| match is_kernel {
            true => (0..count.div_ceil(3)).map(|_| generator.counted_loop(1).statement()).collect(),
            false => generator.statements(count, 3),
        });
        let has_matrix = self.palette.iter().any(|ty| ty.element().and_then(Type::element).is_some());
        self.driver(&method, is_kernel && !has_matrix)
    }

    fn driver(&mut self, method: &Method, takes_long_arrays: bool) -> String {
        let name = self.name("trial");
        let habits = (0..7).filter(|_| self.one_in(9)).fold(0, |habits, kind| habits | 1 << kind);
        let trial = code!("\"$\", $, $, $, $", &method.name, self.rng.i32(..), self.length, habits, takes_long_arrays);
        let (mut declarations, mut objects, mut numbers, mut reviews) = (vec![], vec![], vec![], vec![]);
        if self.one_in(8) {
            // Always just before a call that gets new objects.
            let call = self.pick(&[0, 96, 368, 900]);
            objects.push(
                code!("if (t.call() == $) {\nTrial.share(other -> refill(other));\nrefill(t);\n}\n", call).statement(),
            );
        }
        for (ty, name) in SETTINGS {
            self.declare(&name.to_uppercase(), code!("static $ $;\n", ty, name.to_uppercase()));
            numbers.push(code!("$ = t.$();\n", name.to_uppercase(), name).statement());
        }
        for (index, Variable { name, ty, .. }) in method.parameters.iter().enumerate() {
            declarations.push(code!(
                "$ $ = $;\n",
                ty.java(),
                name,
                if ty.is_primitive() { ty.simplest() } else { "null".into() }
            ));
            let twin = method.parameters[..index].iter().find(|other| other.ty == *ty);
            let alias = twin.map_or(Code::default(), |twin| code!("t.wild(Trial.CLASSES, 2) ? $ : ", &twin.name));
            if ty.is_primitive() { &mut numbers } else { &mut objects }
                .push(code!("$ = $$;\n", name, alias, input(ty)).statement());
            reviews.push(code!("t.see($);\n", hash(ty, name)).statement());
        }
        let arguments = method.parameters.iter().map(|parameter| parameter.name.clone());
        let arguments = Code::list(arguments.chain(method.settings.iter().map(|setting| setting.1.to_uppercase())));
        let call = code!("$($)", &method.name, arguments);
        let [declarations, objects, numbers, reviews] = [declarations, objects, numbers, reviews].map(Code::from_iter);
        let driver = code!(
            "static void $() {\nTrial t = new Trial($);\n$while (t.next()) {\nif (t.isFresh()) {\nrefill(t);\n$}\n$\
             try {\nt.see($);\n} catch (RuntimeException e) {\nt.threw(e);\n}\n\
             if (t.isFresh()) {\nt.see(total);\nreview(t);\n$t.mark();\n}\n}\n}\n",
            &name,
            trial,
            declarations,
            objects,
            numbers,
            hash(&method.result, call),
            reviews,
        );
        self.declare(&name, driver);
        name
    }
}
