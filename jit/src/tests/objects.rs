//! `escape` and `fences`.

use insta::assert_snapshot;

use super::World;

const COUNTER: &str = "
    r1 = new Cell
    lock r1
    top: i2 = r1 . count
    i2 = i2 + i0
    r1 . count = i2
    if i2 < 100 goto top
    unlock r1
    return i2";

#[test]
fn a_local_object_and_its_lock_live_only_in_states() {
    assert_snapshot!(World::of("f int -> int", COUNTER).ir_with_states(), @"
    b0: frequency 1.000
        v0 = Parameter(0)
        LoopEntry    ; f:2[r1=object0{1, 0} r0=v0]
        Jump -> b1
    b1: from b0, b2 frequency 2.000
        v1 = Phi 0, v2
        Poll    ; f:2[r1=object0{1, v1} r0=v0]
        v2 = Add v0, v1
        Branch(Lt) v2, 100 -> b2, b3
    b2: frequency 1.000
        Jump -> b1
    b3: frequency 1.000
        Return v2
    ");
}

#[test]
fn the_switch_keeps_the_object() {
    assert_snapshot!(World::of("f int -> int", COUNTER).without("escape").ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = New(Cell)
        MonitorEnter v1
        LoopEntry
        Jump -> b1
    b1: from b0, b2
        Poll
        v2 = Load(Int +8) v1
        v3 = Add v0, v2
        Store(Int +8) v1, v3
        Branch(Lt) v3, 100 -> b2, b3
    b2:
        Jump -> b1
    b3:
        MonitorExit v1
        Return v3
    ");
}

#[test]
fn an_object_is_allocated_only_where_it_escapes() {
    let body = "
        r1 = new Cell
        r1 . count = i0
        if i0 > 0 goto end 95 5
        call opaque r1
        return i0
        end: i2 = r1 . count
        return i2";
    assert_snapshot!(World::of("f int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        Poll
        Branch(Gt) v0, 0 -> b1, b2
    b1:
        Return v0
    b2:
        v1 = New(Cell)
        Store(Int +8) v1, v0
        v2 = Call @0, v1
        Return v0
    ");
}

#[test]
fn an_object_that_usually_escapes_stays() {
    let body = "
        r1 = new Cell
        r1 . count = i0
        if i0 > 0 goto end 5 95
        call opaque r1
        end: return i0";
    assert_snapshot!(World::of("f int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        Poll
        v1 = New(Cell)
        Store(Int +8) v1, v0
        Branch(Gt) v0, 0 -> b1, b2
    b1:
        Jump -> b3
    b2:
        v2 = Call @0, v1
        Jump -> b3
    b3: from b1, b2
        Return v0
    ");
}

#[test]
fn an_object_held_only_by_a_removed_one_goes_too() {
    let body = "
        r1 = new Cell
        r2 = new Cell
        r2 . count = i0
        r1 . next = r2
        r3 = r1 . next
        cast r3 Cell
        i0 = r3 . count
        return i0";
    assert_snapshot!(World::of("f int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        Return v0
    ");
}

#[test]
fn an_object_replaced_in_each_pass_is_carried_as_its_fields() {
    let body = "
        r1 = new Cell
        top: i2 = r1 . count
        i2 = i2 * i0
        r1 = new Cell
        r1 . count = i2
        if i2 < 100 goto top
        return i2";
    assert_snapshot!(World::of("f int -> int", body).ir_with_states(), @"
    b0: frequency 1.000
        v0 = Parameter(0)
        LoopEntry    ; f:1[r1=object1{0, 0} r0=v0]
        Jump -> b1
    b1: from b0, b2 frequency 2.000
        v1 = Phi 0, v2
        Poll    ; f:1[r1=object0{unboxed, v1} r0=v0]
        v2 = Mul v0, v1
        Branch(Lt) v2, 100 -> b2, b3
    b2: frequency 1.000
        Jump -> b1
    b3: frequency 1.000
        Return v2
    ");
}

#[test]
fn an_object_that_keeps_a_second_name_past_the_merge_stays() {
    let body = "
        r1 = new Cell
        r2 = r1
        if i0 > 0 goto end
        r1 = new Cell
        end: r2 . count = i0
        i0 = r1 . count
        return i0";
    assert_snapshot!(World::of("f int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = New(Cell)
        Branch(Gt) v0, 0 -> b1, b2
    b1:
        Jump -> b3
    b2:
        v2 = New(Cell)
        Jump -> b3
    b3: from b1, b2
        v3 = Phi v1, v2
        Store(Int +8) v1, v0
        v4 = Load(Int +8) v3
        Return v4
    ");
}

#[test]
fn a_volatile_store_needs_a_fence_only_once_its_object_is_published() {
    let fences = |body| World::of("f Cell int -> int", body).ir().matches("Fence(true)").count();
    assert_eq!(fences("r2 = new Cell \n r2 . flag = i1 \n r0 . next = r2 \n return i1"), 0);
    assert_eq!(fences("r2 = new Cell \n r0 . next = r2 \n r2 . flag = i1 \n return i1"), 1);
    assert_eq!(fences("r2 = new Cell \n r0 . flag = i1 \n r0 . next = r2 \n return i1"), 1);
}
