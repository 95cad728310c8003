//! Calls of the library methods that the VM or the compiler knows: handles, strings, arrays and boxes.

use super::Generator;
use super::methods::Method;
use super::types::Type::{self, *};
use crate::code::{Code, code};

const OF_TWO_TEXTS: [&str; 9] = [
    "$.compareTo($)",
    "$.indexOf($)",
    "$.lastIndexOf($)",
    "($ + $).hashCode()",
    "($.equals($) ? 1 : 0)",
    "($.startsWith($) ? 1 : 0)",
    "$.concat($).toCharArray()[off]",
    "$.toUpperCase(Locale.ROOT).compareToIgnoreCase($)",
    "new StringBuilder($).append(step).append($).reverse().toString().hashCode()",
];

const OF_TWO_ARRAYS: [&str; 5] = [
    "Arrays.mismatch($, $)",
    "Arrays.compare($, $)",
    "(Arrays.equals($, $) ? 1 : 0)",
    "Arrays.mismatch($, lo, hi, $, lo + off, hi)",
    "(Arrays.hashCode($) + Arrays.copyOfRange($, lo & 7, hi & 63).length)",
];

impl Generator {
    pub(super) fn library_call(&mut self, ty: &Type, depth: u32) -> Option<Code> {
        let is_int = u32::from(*ty == Int);
        let is_plain_reference = u32::from(!ty.is_primitive() && ty.element().is_none());
        self.produce(&[
            (4, &|g| g.variable_handle(ty, depth)),
            (2, &|g| {
                let [first, second] = [(); 2].map(|()| g.expression(ty, depth));
                Some(code!("(new $[] {$, $})[$]", ty.java(), first, second, g.pick(&["0", "1", "off"])))
            }),
            (2, &|g| Some(g.switch_expression(ty, depth))),
            (is_plain_reference, &|g| {
                let template = g.pick(&["Optional.<$>ofNullable($).orElse($)", "Arrays.<$>asList($, $).get(off)"]);
                Some(code!(template, ty.java(), g.expression(ty, depth), g.expression(ty, depth)))
            }),
            (2 * is_int, &|g| {
                let call = code!(g.pick(&OF_TWO_TEXTS), g.expression(&Text, depth), g.expression(&Text, depth));
                g.can_afford(40).then(|| code!("((int) $)", call))
            }),
            (2 * is_int, &|g| {
                let array = g.type_where(|ty| ty.element().is_some_and(Type::is_primitive))?;
                let call = code!(g.pick(&OF_TWO_ARRAYS), g.expression(&array, depth), g.expression(&array, depth));
                g.can_afford(g.length).then_some(call)
            }),
        ])
    }

    fn switch_expression(&mut self, ty: &Type, depth: u32) -> Code {
        let (selector, cases) = match self.rng.u8(..3) {
            0 => (self.expression(&Text, depth), ["\"Aa\", \"beetle\"".to_owned(), "\"BB\", \"text\"".to_owned()]),
            1 => {
                let cases = ["Value0", "Base"].map(|class| format!("{class} {}", self.name("n")));
                (code!("(Object) $", self.expression(&Shape, depth)), cases)
            }
            _ => (self.expression(&Int, depth), ["1, 3".to_owned(), "2".to_owned()]),
        };
        let [first, second, other] = [(); 3].map(|()| self.expression(ty, depth));
        let template = "(($) switch ($) { case $ -> $; case $ -> $; default -> $; })";
        code!(template, ty.java(), selector, &cases[0], first, &cases[1], second, other)
    }

    fn variable_handle(&mut self, ty: &Type, depth: u32) -> Option<Code> {
        let array = ty.clone().array();
        let (name, handle, place) = if self.palette.contains(&array) && self.rng.bool() {
            let place = code!("($) $, (int) ($)", array.java(), self.expression(&array, depth), self.index(depth));
            (
                format!("handle{}", array.tag()),
                code!("MethodHandles.arrayElementVarHandle($.class)", array.java()),
                place,
            )
        } else {
            let fields = self.cell.iter().filter(|it| it.ty == *ty && (self.observes_values || !it.is_null_restricted));
            let field = self.rng.choice(fields.collect::<Vec<_>>())?.name.clone();
            let handle = code!("Trial.field(Cell.class, \"$\", $.class)", &field, ty.java());
            (format!("handle_{field}"), handle, code!("(Cell) $", self.expression(&Cell, depth)))
        };
        // A class of its own, so that the handle is a constant and is made only if it is used.
        self.declare(&name, code!("interface $ {\nVarHandle IT = $;\n}\n", &name, handle));
        let is_integral = ty.is_primitive() && !ty.is_real() && *ty != Boolean;
        let mut modes = vec![("get", 0), ("getVolatile", 0), ("getAcquire", 0), ("getAndSet", 1)];
        if is_integral {
            modes.extend([("getAndAdd", 1), ("getAndBitwiseXor", 1)]);
        }
        if is_integral || self.has_identity(ty) {
            modes.extend([("compareAndExchange", 2); 2]);
        }
        let (mode, count) = self.pick(&modes);
        let operands: Code = (0..count).map(|_| code!(", ($) $", ty.java(), self.expression(ty, depth))).collect();
        Some(code!("(($) $.IT.$($$))", ty.java(), name, mode, place, operands))
    }

    /// Declares a twin of `method` that reaches it through a method handle, and gives the twin's name.
    pub(super) fn through_handle(&mut self, method: &Method) -> String {
        let (name, result) = (format!("via_{}", method.name), method.result.java());
        let parameters = method.declared_parameters();
        let names = Code::list(parameters.iter().map(|parameter| parameter.1.clone()));
        let declared = Code::list(parameters.iter().map(|(ty, name)| format!("{ty} {name}")));
        let modifier = self.pick(&["final ", "final ", ""]);
        let twin = code!(
            "static $MethodHandle $ = Trial.method(MethodHandles.lookup(), \"$\");\nstatic $ $($) {\n\
             try {\nreturn ($) $.invokeExact($);\n} catch (Throwable e) {\nthrow (RuntimeException) e;\n}\n}\n",
            modifier,
            &name,
            &method.name,
            &result,
            &name,
            declared,
            &result,
            &name,
            names,
        );
        self.declare(&name, twin);
        name
    }
}
