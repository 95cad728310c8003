//! Scalarization, boxing and flat storage.

use insta::assert_snapshot;

use super::World;

const FIRST: &str = "
    i1 = 0
    r2 = r0 @ i1
    return r2";

#[test]
fn a_value_crosses_a_loop_as_its_leaves() {
    let body = "
        top: i1 = r0 . x
        i2 = r0 . y
        if i1 > 100 goto end 1 10
        i1 = i1 + i2
        r0 = new Point
        call Point.<init> r0 i1 i2
        goto top
        end: return r0";
    assert_snapshot!(World::of("f Point -> Point", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        LoopEntry
        Jump -> b1
    b1: from b0, b3
        v3 = Phi v0, unboxed
        v4 = Phi v1, v5
        Poll
        Branch(Gt) v4, 100 -> b2, b3
    b2:
        Return v3, v4, v2
    b3:
        v5 = Add v2, v4
        Jump -> b1
    ");
}

#[test]
fn null_and_a_heap_copy_merge_with_a_new_value() {
    let body = "
        cast r0 Point
        if i1 > 0 goto end
        r0 = null
        if i1 < 0 goto end
        r0 = new Point
        call Point.<init> r0 i1 i1
        end: return r0";
    assert_snapshot!(World::of("f Object int -> Point", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        Guard(Ne, null_value) v0, null
        v2 = ClassOf v0
        Guard(Eq, class_check) v2, @0
        Branch(Gt) v1, 0 -> b1, b2
    b1:
        v3 = Load(Int +8) v0
        v4 = Load(Int +12) v0
        Jump -> b3
    b2:
        v5 = Select(Lt) v1, 0, null, unboxed
        v6 = Select(Lt) v1, 0, 0, v1
        v7 = Select(Lt) v1, 0, 0, v1
        Jump -> b3
    b3: from b1, b2
        v8 = Phi v0, v5
        v9 = Phi v3, v6
        v10 = Phi v4, v7
        Return v8, v9, v10
    ");
}

#[test]
fn a_merge_with_an_unknown_object_boxes() {
    let body = "
        if i1 > 0 goto end
        r0 = new Point
        call Point.<init> r0 i1 i1
        end: return r0";
    assert_snapshot!(World::of("f Object int -> Object", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        Branch(Gt) v1, 0 -> b1, b2
    b1:
        Jump -> b3
    b2:
        v2 = New(Point)
        Store(Int +8) v2, v1
        Store(Int +12) v2, v1
        Jump -> b3
    b3: from b1, b2
        v3 = Phi v0, v2
        Return v3
    ");
}

#[test]
fn a_value_is_boxed_once_and_only_if_it_has_no_copy() {
    let body = "
        call opaque r0
        call opaque r0
        return";
    assert_snapshot!(World::of("f Point", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        Poll
        Branch(Ne) v0, unboxed -> b1, b2
    b1:
        Jump -> b3
    b2:
        v3 = New(Point)
        Store(Int +8) v3, v1
        Store(Int +12) v3, v2
        Jump -> b3
    b3: from b1, b2
        v4 = Phi v0, v3
        v5 = Call @0, v4
        v6 = Call @0, v4
        Return
    ");
}

#[test]
fn a_flat_load_bets_against_null() {
    assert_snapshot!(World::of("f Point[] -> Point", FIRST).ir(), @"
    b0:
        v0 = Parameter(0)
        Guard(Ne, null_check) v0, null
        v1 = Length v0
        Guard(Above, range_check) v1, 0
        v2 = Load(Int +20) thread
        Guard(Eq, value_owner) v2, 7
        v3 = Load(Int +16) v0
        v4 = Load(Int +20) v0
        v5 = Load(Boolean +24) v0
        Guard(Ne, null_value) v5, 0
        Return unboxed, v3, v4
    ");
}

#[test]
fn a_flat_load_that_has_seen_null_carries_the_marker() {
    assert_snapshot!(World::of("f Point[] -> Point", FIRST).having_seen_null().ir(), @"
    b0:
        v0 = Parameter(0)
        Guard(Ne, null_check) v0, null
        v1 = Length v0
        Guard(Above, range_check) v1, 0
        v2 = Load(Int +20) thread
        Guard(Eq, value_owner) v2, 7
        v3 = Load(Int +16) v0
        v4 = Load(Int +20) v0
        v5 = Load(Boolean +24) v0
        v6 = MarkerHandle v5
        Return v6, v3, v4
    ");
}

#[test]
fn a_shared_flat_load_reads_under_the_sequence_lock() {
    assert_snapshot!(World::of("f Point[] -> Point", FIRST).with_shared_values().ir(), @"
    b0:
        v0 = Parameter(0)
        Guard(Ne, null_check) v0, null
        v1 = Length v0
        Guard(Above, range_check) v1, 0
        v2 = SequenceLock v0, 16L
        Jump -> b1
    b1: from b0, b3
        v3 = Load(Int +0) v2
        v4 = Load(Int +16) v0
        v5 = Load(Int +20) v0
        v6 = Load(Boolean +24) v0
        v7 = Load(Int +0) v2
        v8 = And v3, -2
        Branch(Eq) v8, v7 -> b2, b3
    b2:
        Guard(Ne, null_value) v6, 0
        Return unboxed, v4, v5
    b3:
        Jump -> b1
    ");
}

#[test]
fn equality_compares_leaves() {
    let body = "
        i2 = 0
        if r0 != r1 goto end 10 90
        i2 = 5
        end: return i2";
    assert_snapshot!(World::of("f Point Point -> int", body).ir(), @"
    b0:
        v0 = Parameter(1)
        v1 = Parameter(2)
        v2 = Parameter(4)
        v3 = Parameter(5)
        Branch(Ne) v0, v2 -> b1, b2
    b1:
        Jump -> b4
    b2:
        Branch(Ne) v1, v3 -> b3, b5
    b3:
        Jump -> b4
    b4: from b1, b3
        Jump -> b6
    b5:
        Jump -> b6
    b6: from b4, b5
        v4 = Phi 0, 5
        Return v4
    ");
}

#[test]
fn a_call_that_is_not_inlined_passes_leaves() {
    let body = "
        r0 = call f r0
        return r0";
    assert_snapshot!(World::of("f Point -> Point", body).without("inline").ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        Poll
        v3 = Call @0, v0, v1, v2
        v4 = Result(0) v3
        v5 = Result(1) v3
        v6 = Result(2) v3
        Guard(Ne, null_value) v4, null
        Return v4, v5, v6
    ");
}

const ERASED_FOLD: &str = "
    top: if i1 > 100 goto end 1 10
    cast r0 Point
    i2 = r0 . x
    i1 = i1 + i2
    r0 = new Point
    call Point.<init> r0 i1 i2
    goto top
    end: return r0";

#[test]
fn an_erased_loop_bets_on_the_class_that_it_starts_with() {
    assert_snapshot!(World::of("f Object int -> Object", ERASED_FOLD).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        LoopEntry
        Guard(Ne, value_class) v0, null
        v2 = ClassOf v0
        Guard(Eq, value_class) v2, @0
        v3 = Load(Int +8) v0
        v4 = Load(Int +12) v0
        Jump -> b1
    b1: from b0, b6
        v5 = Phi v1, v11
        v6 = Phi v0, unboxed
        v7 = Phi v3, v11
        v8 = Phi v4, v7
        Poll
        Branch(Gt) v5, 100 -> b2, b6
    b2:
        Branch(Ne) v6, unboxed -> b3, b4
    b3:
        Jump -> b5
    b4:
        v9 = New(Point)
        Store(Int +8) v9, v7
        Store(Int +12) v9, v8
        Jump -> b5
    b5: from b3, b4
        v10 = Phi v6, v9
        Return v10
    b6:
        Guard(Ne, null_value) v6, null
        v11 = Add v5, v7
        Jump -> b1
    ");
}

#[test]
fn an_erased_loop_that_lost_that_bet_boxes_in_each_pass() {
    let ir = World::of("f Object int -> Object", ERASED_FOLD).having_failed(report::DeoptReason::ValueClass, 1).ir();
    assert!(ir.contains("New(Point)") && !ir.contains("unboxed"), "{ir}");
}
