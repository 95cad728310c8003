//! The IR that small methods end up as. Each transformation has a near miss that must stay as it is.

mod assembly;
mod duplication;
mod encoding;
mod locks;
mod loops;
mod objects;
mod redundancy;
mod values;
mod vectors;
mod world;

use self::world::World;
