//! Makes a failing program smaller, one part at a time, outermost parts first.

use crate::code::{Code, Program, Role};

/// The smallest program found for which `fails` holds. A candidate need not compile, but it always ends.
pub fn shrink(mut program: Program, mut fails: impl FnMut(&Program) -> bool) -> Program {
    loop {
        let size = program.source().len();
        // Statements go first, since each takes its expressions with it.
        for statements in [true, false] {
            for member in program.used_members() {
                if program.used_members().contains(&member) {
                    Shrinker { program: &mut program, fails: &mut fails, member, statements }.visit(&mut Vec::new());
                }
            }
        }
        if program.source().len() == size {
            return program;
        }
    }
}

struct Shrinker<'a> {
    program: &'a mut Program,
    fails: &'a mut dyn FnMut(&Program) -> bool,
    member: String,
    statements: bool,
}

impl Shrinker<'_> {
    fn at(&mut self, path: &[usize]) -> &mut Code {
        let root = self.program.members.get_mut(&self.member).expect("shrinking removes no member");
        path.iter().fold(root, |code, &index| &mut code.children[index])
    }

    fn visit(&mut self, path: &mut Vec<usize>) {
        while self.simplify(path) {}
        for index in 0..self.at(path).children.len() {
            path.push(index);
            self.visit(path);
            path.pop();
        }
    }

    fn simplify(&mut self, path: &[usize]) -> bool {
        let statements = self.statements;
        let code = self.at(path);
        let inner = || code.parts_with(&code.role).into_iter().cloned();
        let mut candidates = match &code.role {
            Role::Statement if statements => vec![Code::default(), inner().collect()],
            Role::Expression { simplest } if !statements => [simplest.into()].into_iter().chain(inner()).collect(),
            _ => return false,
        };
        let size = code.flatten().len();
        candidates.retain(|candidate| candidate.flatten().len() < size);
        candidates.dedup_by_key(|candidate| candidate.flatten());
        candidates.into_iter().any(|candidate| {
            let original = std::mem::replace(self.at(path), candidate);
            let still_fails = (self.fails)(self.program);
            if !still_fails {
                *self.at(path) = original;
            }
            still_fails
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate;

    #[test]
    fn keeps_only_what_the_failure_needs() {
        let fails = |program: &Program| program.source().contains("synchronized (");
        let program = (0..).map(generate).find(fails).unwrap();
        let small = shrink(program.clone(), fails).source();
        assert_eq!(small.matches("synchronized (").count(), 1);
        assert!(small.len() * 4 < program.source().len(), "{small}");
    }
}
