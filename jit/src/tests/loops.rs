//! `licm` and `guards`.

use insta::assert_snapshot;
use report::DeoptReason;

use super::World;

const CLEAR: &str = "
    i1 = 0
    i2 = 0
    top: if i1 >= 5000 goto end 1 2500
    r0 @ i1 = i2
    i1 = i1 + 1
    r0 @ i1 = i2
    i1 = i1 + 1
    goto top
    end: return";

#[test]
fn the_checks_of_an_unrolled_fill_merge_into_the_loop_test() {
    assert_snapshot!(World::of("f int[]", CLEAR).ir(), @"
    b0:
        v0 = Parameter(0)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v1 = Length v0
        v2 = ZeroExtend v1
        v3 = Add v2, -1L
        v4 = Min v3, 5000L
        v5 = Convert(Int) v4
        Jump -> b1
    b1: from b0, b2
        v6 = Phi 0, v7
        Branch(Lt) v6, v5 -> b2, b3
    b2:
        Store(Int *4 +16) v0, v6, 0
        Store(Int *4 +20) v0, v6, 0
        v7 = Add v6, 2
        Jump -> b1
    b3:
        Guard(Ge, loop_predicate) v6, 5000
        Return
    ");
}

#[test]
fn a_loop_whose_bets_keep_failing_keeps_its_checks() {
    assert_snapshot!(World::of("f int[]", CLEAR).having_failed(DeoptReason::LoopPredicate, 2).ir(), @"
    b0:
        v0 = Parameter(0)
        LoopEntry
        Jump -> b1
    b1: from b0, b3
        v1 = Phi 0, v4
        Poll
        Branch(Ge) v1, 5000 -> b2, b3
    b2:
        Return
    b3:
        Guard(Ne, null_check) v0, null
        v2 = Length v0
        Guard(Below, range_check) v1, v2
        Store(Int *4 +16) v0, v1, 0
        v3 = Add v1, 1
        Guard(Below, range_check) v3, v2
        Store(Int *4 +16) v0, v3, 0
        v4 = Add v1, 2
        Jump -> b1
    ");
}

#[test]
fn counting_down_checks_the_upper_bound_once() {
    let body = "
        i2 = 0
        top: if i1 < 0 goto end 1 10
        i3 = r0 @ i1
        i2 = i2 + i3
        i1 = i1 - 1
        goto top
        end: return i2";
    assert_snapshot!(World::of("f int[] int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v2 = Length v0
        v3 = Convert(Long) v1
        v4 = Negate v3
        v5 = ZeroExtend v2
        v6 = Sub 0L, v5
        v7 = Add v6, 1L
        Guard(Ge, loop_predicate) v4, v7
        Jump -> b1
    b1: from b0, b2
        v8 = Phi v1, v12
        v9 = Phi 0, v11
        Poll
        Branch(Gt) v8, -1 -> b2, b3
    b2:
        v10 = Load(Int *4 +16) v0, v8
        v11 = Add v9, v10
        v12 = Add v8, -1
        Jump -> b1
    b3:
        Guard(Lt, loop_predicate) v8, 0
        Return v9
    ");
}

#[test]
fn a_variable_that_is_not_monotonic_keeps_its_check() {
    let body = "
        top: if i1 >= 100 goto end 1 10
        i2 = r0 @ i1
        i1 = i1 + i2
        goto top
        end: return i1";
    assert_snapshot!(World::of("f int[] int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v2 = Length v0
        Jump -> b1
    b1: from b0, b3
        v3 = Phi v1, v5
        Poll
        Branch(Ge) v3, 100 -> b2, b3
    b2:
        Return v3
    b3:
        Guard(Below, range_check) v3, v2
        v4 = Load(Int *4 +16) v0, v3
        v5 = Add v3, v4
        Jump -> b1
    ");
}

#[test]
fn a_long_loop_polls_between_strips() {
    let body = "
        i1 = 0
        i2 = 1
        top: if i1 >= i0 goto end 1 1000
        i2 = i2 * i2
        i1 = i1 + 1
        goto top
        end: return i2";
    assert_snapshot!(World::of("f int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        LoopEntry
        v1 = Convert(Long) v0
        Jump -> b1
    b1: from b0, b6
        v2 = Phi 0, v8
        v3 = Phi 1, v9
        LoopEntry
        v4 = Convert(Long) v2
        v5 = Add v4, 16384L
        v6 = Min v5, v1
        v7 = Convert(Int) v6
        Jump -> b2
    b2: from b1, b3
        v8 = Phi v2, v11
        v9 = Phi v3, v10
        Branch(Lt) v8, v7 -> b3, b4
    b3:
        v10 = Mul v9, v9
        v11 = Add v8, 1
        Jump -> b2
    b4:
        Branch(Ge) v8, v0 -> b5, b6
    b5:
        Return v9
    b6:
        Poll
        Jump -> b1
    ");
}

#[test]
fn an_invariant_load_leaves_with_its_null_check() {
    let body = "
        top: if i1 > 100 goto end 1 10
        i2 = r0 . count
        i1 = i1 + i2
        goto top
        end: return i1";
    assert_snapshot!(World::of("f Cell int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v2 = Load(Int +8) v0
        Jump -> b1
    b1: from b0, b3
        v3 = Phi v1, v4
        Poll
        Branch(Gt) v3, 100 -> b2, b3
    b2:
        Return v3
    b3:
        v4 = Add v3, v2
        Jump -> b1
    ");
}

#[test]
fn a_load_stays_under_the_test_that_protects_it() {
    let body = "
        top: if i1 > 100 goto end 1 10
        i1 = i1 * 3
        if r0 == null goto top
        i2 = r0 . count
        i1 = i1 + i2
        goto top
        end: return i1";
    assert_snapshot!(World::of("f Cell int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        LoopEntry
        Jump -> b1
    b1: from b0, b4, b5
        v2 = Phi v1, v3, v5
        Poll
        Branch(Gt) v2, 100 -> b2, b3
    b2:
        Return v2
    b3:
        v3 = Mul v2, 3
        Branch(Eq) v0, null -> b4, b5
    b4:
        Jump -> b1
    b5:
        v4 = Load(Int +8) v0
        v5 = Add v3, v4
        Jump -> b1
    ");
}

#[test]
fn a_loop_with_two_entries_compiles() {
    let body = "
        if i0 > 5 goto second
        first: i0 = i0 * 3
        second: i0 = i0 + 1
        if i0 < 100 goto first
        return i0";
    assert_snapshot!(World::of("f int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        Poll
        Branch(Gt) v0, 5 -> b1, b2
    b1:
        Jump -> b4
    b2:
        Jump -> b3
    b3: from b2, b5
        v1 = Phi v0, v4
        Poll
        v2 = Mul v1, 3
        Jump -> b4
    b4: from b1, b3
        v3 = Phi v0, v2
        Poll
        v4 = Add v3, 1
        Branch(Lt) v4, 100 -> b5, b6
    b5:
        Jump -> b3
    b6:
        Poll
        Return v4
    ");
}

#[test]
fn the_report_counts_seven_checks_and_then_one() {
    let loops = World::of("f int[]", CLEAR).compiled().loops;
    assert_eq!(loops, [report::LoopChecks { line: Some(2), checks_before: 7, checks: 1 }]);
}
