//! `vectorize`.

use insta::assert_snapshot;
use report::Action;

use super::World;

/// The kernel alone, without what prepares for it.
fn kernel(world: World) -> String {
    let ir = world.ir();
    ir.lines().filter(|line| line.contains("Vector") || line.starts_with("        y")).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_map_between_two_arrays_tests_their_distance() {
    let body = "
        i3 = 0
        top: if i3 >= 1000 goto end 1 1000
        i4 = r0 @ i3
        i4 = i4 * i2
        r1 @ i3 = i4
        i3 = i3 + 1
        goto top
        end: return";
    assert_snapshot!(World::of("f int[] int[] int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v3 = Length v0
        Guard(Ne, loop_predicate) v1, null
        v4 = Length v1
        v5 = Min v3, v4
        v6 = Min v5, 1000
        v7 = Interior v0, 0L
        v8 = Interior v1, 0L
        v9 = Sub v8, v7
        v10 = Add v9, -1L
        v11 = Select(Below) v10, 31L, 0, v6
        v12 = Vector(8 at a time) v11, v7, v8, v2
            y0 = Load(Int p0 +16 step 4)
            y1 = Input(3)
            y2 = Mul y1, y0
            y3 = Store(Int p1 +16 step 4) y2
        v13 = Sub v11, v12
        Jump -> b1
    b1: from b0, b2
        v14 = Phi v13, v17
        Branch(Lt) v14, v6 -> b2, b3
    b2:
        v15 = Load(Int *4 +16) v0, v14
        v16 = Mul v2, v15
        Store(Int *4 +16) v1, v14, v16
        v17 = Add v14, 1
        Jump -> b1
    b3:
        Guard(Ge, loop_predicate) v14, 1000
        Return
    ");
}

#[test]
fn a_conditional_maximum_is_a_reduction() {
    let body = "
        i2 = 0
        top: if i2 >= 1000 goto end 1 1000
        i3 = r0 @ i2
        if i3 <= i1 goto next 990 10
        i1 = i3
        next: i2 = i2 + 1
        goto top
        end: return i1";
    assert_snapshot!(kernel(World::of("f int[] int -> int", body)), @"
    v5 = Vector(8 at a time) v3, v4, v1
        y0 = Input(2)
        y1 = Partial(0) y0
        y2 = Load(Int p0 +16 step 4)
        y3 = Max y2, y1
    ");
}

#[test]
fn flat_values_are_taken_apart_and_a_null_stops_the_kernel() {
    let body = "
        i1 = 0
        i2 = 0
        top: if i2 >= 1000 goto end 1 1000
        r3 = r0 @ i2
        i4 = r3 . y
        i1 = i1 + i4
        i2 = i2 + 1
        goto top
        end: return i1";
    assert_snapshot!(kernel(World::of("f Point[] -> int", body).having_seen("Point[]")), @"
    v5 = Vector(8 at a time) v3, v4
        y0 = Constant(0)
        y1 = Partial(0) y0
        y2 = Load(Int p0 +20 step 12)
        y3 = Load(Boolean p0 +24 step 12)
        y4 = Compare(Eq) y3, y0
        y5 = Leave y4
        y6 = Add y1, y2
    ");
}

#[test]
fn a_load_of_what_the_pass_before_stored_stays_scalar() {
    let body = "
        i1 = 0
        top: if i1 >= 1000 goto end 1 1000
        i2 = r0 @ i1
        i1 = i1 + 1
        r0 @ i1 = i2
        goto top
        end: return";
    assert_eq!(World::of("f int[]", body).actions_of("vectorize"), [Action::ScalarDependence]);
}

#[test]
fn a_sum_of_doubles_keeps_its_order() {
    let body = "
        i2 = 0
        top: if i2 >= 1000 goto end 1 1000
        d0 = d0 + d1
        i2 = i2 + 1
        goto top
        end: return d0";
    assert_eq!(World::of("f double double -> double", body).actions_of("vectorize"), [Action::ScalarDependence]);
}

#[test]
fn stores_that_leave_gaps_stay_scalar() {
    let body = "
        i1 = 0
        top: if i1 >= 1000 goto end 1 1000
        r0 @ i1 = i1
        i1 = i1 + 2
        goto top
        end: return";
    assert_eq!(World::of("f int[]", body).actions_of("vectorize"), [Action::ScalarAccess]);
}
