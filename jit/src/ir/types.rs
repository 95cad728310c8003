//! What is known of a reference.

use crate::abi::ClassId;
use crate::host::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RefType {
    /// Unless it is null, it is an instance of this class, which is never an interface.
    pub class: Option<ClassId>,
    /// Its header holds `class` itself.
    pub exact: bool,
    pub non_null: bool,
}

impl RefType {
    pub const ANY: Self = Self { class: None, exact: false, non_null: false };
    pub const NON_NULL: Self = Self { non_null: true, ..Self::ANY };

    pub fn exactly(class: ClassId) -> Self {
        Self { class: Some(class), exact: true, non_null: true }
    }

    /// Null, or an instance of `class`.
    pub fn within(host: &dyn Host, class: Option<ClassId>) -> Self {
        match class.map(|class| (class, host.class(class))) {
            Some((class, info)) if !info.is_interface => {
                Self { class: Some(class), exact: info.is_final, non_null: false }
            }
            _ => Self::ANY,
        }
    }

    pub fn exact_class(self) -> Option<ClassId> {
        self.class.filter(|_| self.exact)
    }

    /// The class, if it is a concrete value class.
    pub fn value_class(self, host: &dyn Host) -> Option<ClassId> {
        self.exact_class().filter(|&class| host.class(class).leaves.is_some())
    }

    /// Whether its class alone shows that it is not a value.
    pub fn has_identity(self, host: &dyn Host) -> bool {
        self.class
            .map(|class| host.class(class))
            .is_some_and(|info| !info.admits_values || (self.exact && info.leaves.is_none()))
    }

    /// What is known when both are true.
    pub fn and(self, host: &dyn Host, other: Self) -> Self {
        let other_is_sharper = match (self.class, other.class) {
            (_, None) => false,
            (None, _) => true,
            (Some(mine), Some(theirs)) => !self.exact && (other.exact || host.is_subtype(theirs, mine)),
        };
        Self { non_null: self.non_null || other.non_null, ..if other_is_sharper { other } else { self } }
    }

    /// What is known when one of them is true.
    pub fn or(self, host: &dyn Host, other: Self) -> Self {
        let class = self.class.zip(other.class).and_then(|(mine, theirs)| {
            if mine == theirs || host.is_subtype(theirs, mine) {
                Some(mine)
            } else {
                host.is_subtype(mine, theirs).then_some(theirs)
            }
        });
        let exact = self.exact && other.exact && self.class == other.class;
        Self { class, exact, non_null: self.non_null && other.non_null }
    }

    /// Whether it is an instance of `target`, given that it is not null.
    pub fn is_instance(self, host: &dyn Host, target: ClassId) -> Option<bool> {
        let class = self.class?;
        if host.is_subtype(class, target) {
            return Some(true);
        }
        let (mine, theirs) = (host.class(class), host.class(target));
        let could_implement = theirs.is_interface || (mine.element.is_some() && theirs.element.is_some());
        (self.exact || !(could_implement || host.is_subtype(target, class))).then_some(false)
    }
}
