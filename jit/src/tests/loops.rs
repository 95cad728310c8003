//! `licm`, `stores`, `guards` and `polls`.

use insta::assert_snapshot;
use report::{DeoptReason, Obstacle};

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
    assert_snapshot!(World::of("f int[]", CLEAR).without("vectorize").without("unroll").ir(), @"
    b0:
        v0 = Parameter(0)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v1 = Length v0
        v2 = Add v1, -1
        v3 = Min v2, 5000
        Jump -> b1
    b1: from b0, b2
        v4 = Phi 0, v5
        Branch(Lt) v4, v3 -> b2, b3
    b2:
        Store(Int *4 +16) v0, v4, 0
        Store(Int *4 +20) v0, v4, 0
        v5 = Add v4, 2
        Jump -> b1
    b3:
        Guard(Ge, loop_predicate) v4, 5000
        Return
    ");
}

#[test]
fn a_loop_whose_bets_keep_failing_keeps_its_checks() {
    assert_snapshot!(World::of("f int[]", CLEAR).having_failed(DeoptReason::LoopPredicate, 2).without("peel").ir(), @"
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
        Store(Int *4 +20) v0, v1, 0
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
        Guard(Ne, loop_predicate) v0, null
        v2 = Length v0
        v3 = Add v2, -1
        Guard(Ge, loop_predicate) v3, v1
        Jump -> b1
    b1: from b0, b6
        v4 = Phi v1, v9
        v5 = Phi 0, v10
        LoopEntry
        v6 = Add v4, -1
        v7 = And v6, -16384
        v8 = Max v7, -1
        Jump -> b2
    b2: from b1, b3
        v9 = Phi v4, v13
        v10 = Phi v5, v12
        Branch(Gt) v9, v8 -> b3, b4
    b3:
        v11 = Load(Int *4 +16) v0, v9
        v12 = Add v10, v11
        v13 = Add v9, -1
        Jump -> b2
    b4:
        Branch(Le) v9, -1 -> b5, b6
    b5:
        Guard(Lt, loop_predicate) v9, 0
        Return v10
    b6:
        Poll
        Jump -> b1
    ");
}

#[test]
fn a_variable_that_is_not_monotonic_keeps_its_check() {
    let body = "
        top: if i1 == 100 goto end 1 10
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
        Branch(Eq) v3, 100 -> b2, b3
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
    assert_snapshot!(World::of("f int -> int", body).without("unroll").ir(), @"
    b0:
        v0 = Parameter(0)
        Jump -> b1
    b1: from b0, b6
        v1 = Phi 0, v6
        v2 = Phi 1, v7
        LoopEntry
        v3 = Add v1, 1
        v4 = Or v3, 16383
        v5 = Min v4, v0
        Jump -> b2
    b2: from b1, b3
        v6 = Phi v1, v9
        v7 = Phi v2, v8
        Branch(Lt) v6, v5 -> b3, b4
    b3:
        v8 = Mul v7, v7
        v9 = Add v6, 1
        Jump -> b2
    b4:
        Branch(Ge) v6, v0 -> b5, b6
    b5:
        Return v7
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
    let loops = World::of("f int[]", CLEAR).explaining().compiled().loops;
    assert_eq!(
        loops.iter().map(|body| (body.line, body.checks_before, body.checks)).collect::<Vec<_>>(),
        [(Some(2), 7, 1)]
    );
}

/// For each loop, the checks as built and why each of the others stays.
fn kept(world: World) -> Vec<(u32, Vec<Obstacle>)> {
    let loops = world.explaining().compiled().loops.into_iter();
    loops.map(|body| (body.checks_before, body.kept.iter().map(|check| check.why).collect())).collect()
}

#[test]
fn a_scaled_index_and_a_second_variable_merge_into_the_counter() {
    let body = "
        i3 = 0
        top: if i3 >= i2 goto end 1 10
        i4 = i3 * 2
        i5 = r0 @ i4
        r0 @ i1 = i5
        i1 = i1 - 3
        i3 = i3 + 1
        goto top
        end: return";
    assert_snapshot!(World::of("f int[] int int", body).without("divide").ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        Guard(Ne, loop_predicate) v0, null
        v3 = Length v0
        v4 = Add v3, -1
        Guard(Ge, loop_predicate) v4, v1
        v5 = ZeroExtend v3
        v6 = Add v5, 1L
        v7 = Shr v6, 1
        v8 = Convert(Long) v1
        v9 = Add v8, 3L
        v10 = Div v9, 3L
        v11 = Convert(Long) v2
        v12 = Min v7, v10
        v13 = Min v12, v11
        v14 = Max v13, -2147483648L
        v15 = Convert(Int) v14
        Jump -> b1
    b1: from b0, b6
        v16 = Phi v1, v21
        v17 = Phi 0, v22
        LoopEntry
        v18 = Add v17, 1
        v19 = Or v18, 16383
        v20 = Min v19, v15
        Jump -> b2
    b2: from b1, b3
        v21 = Phi v16, v25
        v22 = Phi v17, v26
        Branch(Lt) v22, v20 -> b3, b4
    b3:
        v23 = Shl v22, 1
        v24 = Load(Int *4 +16) v0, v23
        Store(Int *4 +16) v0, v21, v24
        v25 = Add v21, -3
        v26 = Add v22, 1
        Jump -> b2
    b4:
        Branch(Ge) v22, v15 -> b5, b6
    b5:
        Guard(Ge, loop_predicate) v22, v2
        Return
    b6:
        Poll
        Jump -> b1
    ");
}

#[test]
fn a_long_counter_is_checked_to_be_far_from_overflow() {
    let body = "
        top: if l0 >= l1 goto end 1 10
        if l0 < 0 goto end 0 100
        if l0 > 5000 goto end 0 100
        l0 = l0 + 2
        goto top
        end: return l0";
    assert_snapshot!(World::of("f long long -> long", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Add v0, 1125899906842624L
        Guard(BelowEq, loop_predicate) v2, 2251799813685248L
        v3 = Add v1, 1125899906842624L
        Guard(BelowEq, loop_predicate) v3, 2251799813685248L
        Guard(Ge, loop_predicate) v0, 0L
        v4 = Min 5001L, v1
        Jump -> b1
    b1: from b0, b6
        v5 = Phi v0, v9
        LoopEntry
        v6 = Add v5, 1L
        v7 = Or v6, 32767L
        v8 = Min v7, v4
        Jump -> b2
    b2: from b1, b3
        v9 = Phi v5, v10
        Branch(Lt) v9, v8 -> b3, b4
    b3:
        v10 = Add v9, 2L
        Jump -> b2
    b4:
        Branch(Ge) v9, v4 -> b5, b6
    b5:
        Guard(Ge, loop_predicate) v9, v1
        Return v9
    b6:
        Poll
        Jump -> b1
    ");
}

#[test]
fn each_guard_that_stays_says_why() {
    let gather = "
        i1 = 0
        top: if i1 >= 100 goto end 1 10
        i2 = r0 @ i1
        r0 @ i2 = i1
        i1 = i1 + 1
        goto top
        end: return";
    assert_eq!(kept(World::of("f int[]", gather)), [(7, vec![Obstacle::Exit, Obstacle::Irregular])]);
    let failed = World::of("f int[]", CLEAR).having_failed(DeoptReason::LoopPredicate, 2);
    assert_eq!(kept(failed), [(7, vec![Obstacle::Exit, Obstacle::BetFailed, Obstacle::BetFailed])]);
}

const TWO_LIMITS: &str = "
    top: if i0 >= i1 goto one 1 10
    if i0 >= i2 goto other 1 10
    i0 = i0 * 3
    goto top
    one: return i0
    other: return i1";

#[test]
fn two_exit_tests_of_one_variable_become_one() {
    assert_snapshot!(World::of("f int int int -> int", TWO_LIMITS).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        LoopEntry
        v3 = Min v1, v2
        Jump -> b1
    b1: from b0, b2
        v4 = Phi v0, v5
        Poll
        Branch(Lt) v4, v3 -> b2, b3
    b2:
        v5 = Mul v4, 3
        Jump -> b1
    b3:
        Branch(Ge) v4, v1 -> b4, b5
    b4:
        Return v4
    b5:
        Return v1
    ");
}

#[test]
fn exit_tests_of_different_variables_stay_apart() {
    let body = TWO_LIMITS.replace("if i0 >= i2", "if i2 >= i0").leak();
    assert_eq!(kept(World::of("f int int int -> int", body)), [(2, vec![Obstacle::Exit, Obstacle::Exit])]);
}

#[test]
fn an_irregular_variable_merges_its_range_check_into_its_exit_test() {
    let body = "
        top: if i1 >= i2 goto end 1 10
        i3 = r0 @ i1
        i1 = i1 + i3
        goto top
        end: return i1";
    assert_snapshot!(World::of("f int[] int int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v3 = Length v0
        v4 = Min v2, v3
        v5 = Max v4, 0
        Jump -> b1
    b1: from b0, b2
        v6 = Phi v1, v8
        Poll
        Branch(Below) v6, v5 -> b2, b3
    b2:
        v7 = Load(Int *4 +16) v0, v6
        v8 = Add v6, v7
        Jump -> b1
    b3:
        Guard(Ge, loop_predicate) v6, v2
        Return v6
    ");
}

const COPY: &str = "
    i2 = 0
    top: if i2 >= 100 goto end 1 10
    r3 = r0 @ i2
    r1 @ i2 = r3
    i2 = i2 + 1
    goto top
    end: return";

#[test]
fn a_copy_compares_element_classes_once() {
    assert_snapshot!(World::of("f Object[] Object[]", COPY).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v2 = Length v0
        v3 = ClassOf v0
        v4 = Record(Flags) v3
        v5 = And v4, 24
        Guard(Eq, loop_predicate) v5, 0
        Guard(Ne, loop_predicate) v1, null
        v6 = Length v1
        v7 = ClassOf v1
        v8 = Record(Flags) v7
        v9 = And v8, 24
        Guard(Eq, loop_predicate) v9, 0
        v10 = Record(Element) v7
        v11 = Record(Element) v3
        Guard(Ne, loop_predicate) v11, 0
        v12 = Supertype v11, v10
        Guard(Eq, loop_predicate) v12, v10
        v13 = Min v2, v6
        v14 = Min v13, 100
        Jump -> b1
    b1: from b0, b2
        v15 = Phi 0, v17
        Branch(Lt) v15, v14 -> b2, b3
    b2:
        v16 = Load(Ref *4 +16) v0, v15
        Store(Ref *4 +16) v1, v15, v16
        v17 = Add v15, 1
        Jump -> b1
    b3:
        Guard(Ge, loop_predicate) v15, 100
        Return
    ");
}

#[test]
fn a_copy_whose_bet_has_failed_checks_each_element() {
    let world = World::of("f Object[] Object[]", COPY).having_failed(DeoptReason::LoopPredicate, 1);
    assert_eq!(world.actions_of("stores"), []);
}

#[test]
fn an_element_goes_back_into_its_own_array_unchecked() {
    let ir = World::of("f Object[] Object[]", COPY.replace("r1 @", "r0 @").leak()).without("stores").ir();
    assert!(ir.contains("Store(Ref") && !ir.contains("Supertype"), "{ir}");
}
