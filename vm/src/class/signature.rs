//! The names and descriptors of methods, interned, so that looking for a method compares numbers.

use std::sync::LazyLock;

use hashbrown::HashMap;
use parking_lot::Mutex;

/// A name and a descriptor.
pub(super) type Spelling<'a> = (&'a str, &'a str);

/// Stands for one spelling while some method has that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature(u32);

#[derive(Default)]
struct Table {
    numbers: HashMap<Spelling<'static>, Signature>,
    /// Those whose first method may be freed.
    counted: HashMap<Signature, Counted>,
    unused: Vec<Signature>,
}

struct Counted {
    methods: usize,
    /// The name and then the descriptor, which the key in `numbers` borrows.
    text: String,
    name_length: usize,
}

static TABLE: LazyLock<Mutex<Table>> =
    LazyLock::new(|| Mutex::new(Table { numbers: HashMap::with_capacity(7000), ..Table::default() }));

impl Signature {
    /// For a new method. Unless its spelling `is_permanent`, the table makes a copy.
    pub(super) fn acquire(spelling: Spelling<'static>, is_permanent: bool) -> Self {
        let Table { numbers, counted, unused } = &mut *TABLE.lock();
        let next = unused.last().copied().unwrap_or(Signature(numbers.len() as u32));
        let signature = match is_permanent {
            true => *numbers.entry(spelling).or_insert(next),
            false => numbers.get(&spelling).copied().unwrap_or_else(|| {
                let copy =
                    Counted { methods: 0, text: [spelling.0, spelling.1].concat(), name_length: spelling.0.len() };
                // SAFETY: the text is never changed, and `release` removes the key before it drops the text.
                let text: &'static str = unsafe { &*std::ptr::from_ref(copy.text.as_str()) };
                numbers.insert(text.split_at(copy.name_length), next);
                counted.insert(next, copy);
                next
            }),
        };
        unused.pop_if(|unused| *unused == signature);
        if let Some(entry) = counted.get_mut(&signature) {
            entry.methods += 1;
        }
        signature
    }

    /// One of its methods is gone.
    pub(super) fn release(self) {
        let Table { numbers, counted, unused } = &mut *TABLE.lock();
        let Some(entry) = counted.get_mut(&self) else { return };
        entry.methods -= 1;
        if entry.methods == 0 {
            // SAFETY: the text outlives the call, which keeps nothing.
            let text: &'static str = unsafe { &*std::ptr::from_ref(entry.text.as_str()) };
            numbers.remove(&text.split_at(entry.name_length));
            counted.remove(&self);
            unused.push(self);
        }
    }

    /// `None` if no loaded class has such a method.
    pub fn find(name: &str, descriptor: &str) -> Option<Self> {
        let numbers: &HashMap<Spelling, Signature> = &TABLE.lock().numbers;
        numbers.get(&(name, descriptor)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::Signature;

    #[test]
    fn a_signature_lasts_as_long_as_its_last_method() {
        let [first, second] = [(); 2].map(|()| Signature::acquire(("run", "()V"), false));
        let other = Signature::acquire(("stop", "()V"), true);
        assert!(first == second && first != other);
        first.release();
        assert_eq!(Signature::find("run", "()V"), Some(first));
        second.release();
        assert_eq!(Signature::find("run", "()V"), None);
        assert_eq!(Signature::acquire(("walk", "()V"), true), first);
        assert!(![first, other].contains(&Signature::acquire(("run", "()V"), false)));
    }
}
