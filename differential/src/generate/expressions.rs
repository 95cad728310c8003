//! Expressions of any type: variables, fields, elements, calls, merges and new objects.

use super::Generator;
use super::classes::{Field, SUBCLASSES};
use super::methods::{Scope, Variable};
use super::types::Type::{self, *};
use crate::code::{Code, Role, code};

impl Generator {
    pub(super) fn expression(&mut self, ty: &Type, depth: u32) -> Code {
        self.scope.cost += self.scope.passes;
        self.declare_plumbing(ty);
        if let Some(earlier) = self.repeat(ty) {
            return earlier;
        }
        let cost = self.scope.cost;
        let expression = match depth.checked_sub(1).filter(|_| !self.one_in(6)) {
            Some(depth) => self.compound(ty, depth),
            None => None,
        };
        let is_compound = expression.is_some();
        let expression = expression.unwrap_or_else(|| self.leaf(ty));
        let expression = expression.with_role(Role::Expression { simplest: ty.simplest() });
        // A name can be declared only once.
        let text = expression.flatten();
        let declares = text.contains("instanceof") || text.contains("->");
        if is_compound && !declares && self.scope.cost - cost < 8 * self.scope.passes && !text.contains("helper") {
            self.scope.repeatable.push((expression.clone(), ty.clone(), self.scope.loops.len()));
        }
        expression
    }

    /// Sometimes one of the last few expressions, to give the passes something redundant.
    fn repeat(&mut self, ty: &Type) -> Option<Code> {
        let recent = self.scope.repeatable.iter().rev().take(12).filter(|earlier| earlier.1 == *ty);
        let chosen = self.rng.choice(recent.collect::<Vec<_>>())?.0.clone();
        self.one_in(6).then_some(chosen)
    }

    /// An element of some array, or a field of one, as a number of type `ty`.
    fn converted_element(&mut self, ty: &Type) -> Option<Code> {
        let is_number = |ty: &Type| ty.is_primitive() && *ty != Boolean;
        let (array, element) = self.array_variable().filter(|_| is_number(ty))?;
        let fields = self.fields_of(&element).into_iter().filter(|field| is_number(&field.ty));
        let field = self.rng.choice(fields.collect::<Vec<_>>()).map(|field| format!(".{}", field.name));
        let field = field.or(is_number(&element).then(String::new))?;
        Some(code!("(($) $[$]$)", ty.java(), array, self.index(0), field))
    }

    fn leaf(&mut self, ty: &Type) -> Code {
        let in_loop = u32::from(!self.scope.loops.is_empty());
        let leaf = self.produce(&[
            (8, &|g| g.variable_of(ty)),
            (6 * in_loop, &|g| g.variable_of(&ty.clone().array()).map(|array| code!("$[$]", array, g.index(0)))),
            (6 * in_loop, &|g| g.converted_element(ty)),
            (1, &|g| g.shared(ty)),
            (4, &|g| g.simple_number(ty)),
            (1, &|_| Some(ty.simplest().into())),
        ]);
        leaf.or_else(|| self.variable_of(ty)).unwrap_or_else(|| ty.simplest().into())
    }

    fn variable_of(&mut self, ty: &Type) -> Option<Code> {
        let variables = self.scope.variables.iter().filter(|variable| variable.ty == *ty);
        self.rng.choice(variables.map(|variable| variable.name.clone()).collect::<Vec<_>>()).map(Code::from)
    }

    fn shared(&self, ty: &Type) -> Option<Code> {
        (ty.is_primitive() || self.palette.contains(ty)).then(|| code!("shared$", ty.tag()))
    }

    /// A variable, field or element.
    pub(super) fn place(&mut self, ty: &Type, depth: u32, is_written: bool) -> Option<Code> {
        let array = ty.clone().array();
        let field = |g: &mut Self, holder: Type| {
            let is_allowed = |field: &Field| !is_written || !field.is_null_restricted || g.observes_values;
            let fields = g.fields_of(&holder).into_iter().filter(|field| field.ty == *ty && is_allowed(field));
            let name = g.rng.choice(fields.collect::<Vec<_>>())?.name;
            Some(code!("$.$", g.expression(&holder, depth), name))
        };
        self.produce(&[
            (3 * u32::from(is_written), &|g| g.assignable(ty).map(Code::from)),
            (1, &|g| g.shared(ty)),
            (4, &|g| g.palette.contains(&array).then(|| code!("$[$]", g.expression(&array, depth), g.index(depth)))),
            (4, &|g| field(g, Cell)),
            (6 * u32::from(!is_written), &|g| {
                let holder = Value(g.rng.usize(..g.values.len()));
                field(g, holder)
            }),
            (1, &|g| (*ty == Int && g.palette.contains(&Base)).then(|| code!("$.state", g.expression(&Base, depth)))),
        ])
    }

    fn compound(&mut self, ty: &Type, depth: u32) -> Option<Code> {
        let is_reference = u32::from(!ty.is_primitive());
        let is_plain = u32::from(self.scope.is_kernel && !self.one_in(6));
        if is_plain == 1 && ty.is_primitive() {
            return self.number(ty, depth);
        }
        self.produce(&[
            (14, &|g| if ty.is_primitive() { g.number(ty, depth) } else { g.object(ty, depth) }),
            (7, &|g| g.place(ty, depth, false)),
            (2, &|g| {
                Some(code!(
                    "($ ? $ : $)",
                    g.expression(&Boolean, depth),
                    g.expression(ty, depth),
                    g.expression(ty, depth)
                ))
            }),
            (3, &|g| g.call(|result| result == ty, depth).map(|call| call.0)),
            (2, &|g| g.virtual_call(ty, depth)),
            (2, &|g| g.library_call(ty, depth)),
            (1, &|g| g.assignable(ty).map(|variable| code!("($ = $)", variable, g.expression(ty, depth)))),
            (is_reference, &|g| Some(code!("($ ? null : $)", g.rarity(), g.expression(ty, depth)))),
            (3 * is_reference, &|g| {
                let erased = Some(ty.clone().erased()).filter(|erased| g.palette.contains(erased))?;
                Some(code!(g.pick(&["(($) $)", "(($) $)", "$.class.cast($)"]), ty.java(), g.expression(&erased, depth)))
            }),
            (3 * is_reference, &|g| {
                let maybe = Some(ty.clone().maybe()).filter(|maybe| g.palette.contains(maybe))?;
                let (maybe, other) = (g.expression(&maybe, depth), g.expression(ty, depth));
                let name = g.name("n");
                Some(match g.rng.bool() {
                    true => code!("Objects.<$>requireNonNullElse($, $)", ty.java(), maybe, other),
                    false => code!("((Object) $ instanceof $ $ ? $ : $)", maybe, ty.java(), &name, &name, other),
                })
            }),
        ])
    }

    fn virtual_call(&mut self, ty: &Type, depth: u32) -> Option<Code> {
        let (passed, returned) = self.shape_signature();
        if !self.scope.makes_virtual_calls || (*ty != Int && *ty != returned) {
            return None;
        }
        let receiver = self.type_where(|it| matches!(it, Shape | Base | Value(_)) || (*it == Op && *ty == Int))?;
        let (method, passed) = match (&receiver, ty) {
            (Op, _) => ("apply", Int),
            (_, Int) => ("area", Int),
            _ => ("turn", passed),
        };
        self.scope.cost += self.scope.passes * 15;
        Some(code!("$.$($)", self.expression(&receiver, depth), method, self.expression(&passed, depth)))
    }

    fn object(&mut self, ty: &Type, depth: u32) -> Option<Code> {
        Some(match ty {
            Text if self.one_in(8) => code!("(\"n\" + $)", self.expression(&Int, depth)),
            Text => self.pick(&["\"a\"", "\"Aa\"", "\"BB\"", "\"\\u20ac1\""]).into(),
            Integer => code!("Integer.valueOf($)", self.expression(&Int, depth)),
            Base if self.one_in(3) => code!("((Base) ($ ? Last.make() : First.make()))", self.rarity()),
            Base => code!("((Base) $.make())", self.pick(&SUBCLASSES[..2]).0),
            Shape => {
                let class = self.type_where(|ty| matches!(ty, Base | Value(_)))?;
                code!("((Shape) $)", self.expression(&class, depth))
            }
            Op => self.lambda(),
            Maybe(inner) if self.rng.bool() => self.expression(inner, depth + 1),
            Maybe(inner) => {
                code!("($ ? null : $)", self.expression(&Boolean, depth), self.expression(inner, depth + 1))
            }
            Erased(inner) => code!("((Object) $)", self.expression(inner, depth + 1)),
            Array(_) if !self.can_afford(self.length) => return None,
            Array(element) if (element.is_primitive() || matches!(**element, Maybe(_))) && self.rng.bool() => {
                let length =
                    if self.rng.bool() { self.length.to_string() } else { format!("{} + off % 50", self.length) };
                code!("($)", element.new_array(&length))
            }
            Array(row) if row.element().is_some_and(Type::is_primitive) && self.rng.bool() => {
                code!("(new $[$][$ + off % 50])", row.element()?.java(), self.length, self.length)
            }
            Array(_) if self.rng.bool() => code!("$.clone()", self.expression(ty, depth)),
            Array(_) => code!("Arrays.copyOf($, $)", self.expression(ty, depth), self.length),
            _ => {
                let arguments: Vec<_> = self.arguments_of(ty).iter().map(|field| self.argument(field, depth)).collect();
                code!("new $($)", ty.java(), Code::list(arguments))
            }
        })
    }

    fn argument(&mut self, field: &Field, depth: u32) -> Code {
        let argument = self.expression(&field.ty, depth);
        match field.is_null_restricted && !self.observes_values {
            true => code!("Objects.requireNonNull($)", argument),
            false => argument,
        }
    }

    fn lambda(&mut self) -> Code {
        let parameter = self.name("x");
        let mut variables = self.scope.variables.clone();
        variables.retain(|variable| variable.is_final);
        variables.push(Variable { name: parameter.clone(), ty: Int, is_final: true });
        let inner = Scope { variables, passes: 1, left_out: self.scope.left_out, ..Scope::default() };
        let outer = std::mem::replace(&mut self.scope, inner);
        let body = self.expression(&Int, 2);
        self.scope = outer;
        code!("((Op) $ -> $)", parameter, body)
    }

    /// Whether `==` on it means the same on every JVM that runs this program. For lambdas it never does.
    pub(super) fn has_identity(&self, ty: &Type) -> bool {
        matches!(ty, Cell | Base | Array(_)) || (self.observes_values && !ty.is_primitive() && *ty != Op)
    }

    /// A test of one or two references.
    pub(super) fn reference_test(&mut self, depth: u32) -> Option<Code> {
        let ty = self.type_where(|ty| !ty.is_primitive())?;
        let subject = self.expression(&ty, depth);
        Some(match self.rng.u8(..6) {
            0 | 1 if self.has_identity(&ty) => code!("((Object) $ == $)", subject, self.expression(&ty, depth)),
            2 if self.observes_values && ty.is_value() => {
                code!(
                    "(System.identityHashCode($) == System.identityHashCode($))",
                    subject,
                    self.expression(&ty, depth)
                )
            }
            2 if ty == Cell => code!("Thread.holdsLock($)", subject),
            3 => {
                let classes =
                    ["Shape", "Base", "First", "Last", "Value0", "Cell", "Object[]", "Value0[]", "Comparable"];
                code!("((Object) $ instanceof $)", subject, self.pick(&classes))
            }
            4 => code!(
                "((Object) $.getClass() == $.class)",
                subject,
                self.pick(&["First", "Value0", "Value0[]", "int[]"])
            ),
            _ => code!("($ $ null)", subject, self.pick(&["==", "!="])),
        })
    }
}
