//! Removes the processor fence after a volatile store into an object that no other thread can have yet, as the
//! constructors of concurrent collections' nodes make.
//!
//! Another thread can read the field only after a later store publishes the object, and x86-64 keeps stores in order.
//! So the volatile store can be taken to happen at any time before that, and need not precede the loads that follow
//! it. An object is followed only through the block that allocates it.

use crate::host::Host;
use crate::ir::{Graph, Op, Value};

/// Objects that were allocated longer ago are forgotten, so that a long block takes linear time.
const MOST_FOLLOWED: usize = 8;

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let mut needless = Vec::new();
    for block in graph.blocks.values() {
        let mut private: Vec<Value> = Vec::new();
        for pair in block.nodes.windows(2) {
            let (node, next) = (&graph[pair[0]], &graph[pair[1]]);
            let is_access = matches!(node.op, Op::Load(_) | Op::Store(_) | Op::KeepAlive);
            for &arg in node.args.iter().skip(is_access.into()) {
                graph.each_placed(arg, &mut |part| private.retain(|&object| object != part));
            }
            match node.op {
                Op::New(_) => {
                    private.insert(0, pair[0]);
                    private.truncate(MOST_FOLLOWED);
                }
                // A fence from another instruction was asked for by name.
                Op::Store(_) if next.op == Op::Fence(true) && next.origin() == node.origin() => {
                    needless.extend(private.contains(&node.args[0]).then_some(pair[1]));
                }
                _ => {}
            }
        }
    }
    needless.iter().for_each(|&fence| graph[fence].op = Op::Fence(false));
    !needless.is_empty()
}
