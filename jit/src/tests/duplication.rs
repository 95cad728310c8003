//! `peel`, `unswitch`, `unroll`, `strength` and `pre`.

use insta::assert_snapshot;
use report::{Action, DeoptReason};

use super::World;

/// A world in which `licm` may not hoist guards.
fn cautious(signature: &'static str, body: &'static str) -> World {
    World::of(signature, body).having_failed(DeoptReason::LoopPredicate, 2)
}

#[test]
fn only_the_blocks_up_to_an_invariant_check_are_peeled() {
    let body = "
        top: if i1 > 100 goto end 1 10
        i2 = r0 . count
        i1 = i1 + i2
        if i1 == 7 goto top 1 10
        i1 = i1 * 3
        goto top
        end: return i1";
    assert_snapshot!(cautious("f Cell int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        Poll
        Branch(Gt) v1, 100 -> b1, b2
    b1:
        Jump -> b5
    b2:
        Guard(Ne, null_check) v0, null
        LoopEntry
        v2 = Load(Int +8) v0
        Jump -> b3
    b3: from b2, b7, b8
        v3 = Phi v1, v5, v6
        Poll
        Branch(Gt) v3, 100 -> b4, b6
    b4:
        Jump -> b5
    b5: from b4, b1
        v4 = Phi v3, v1
        Return v4
    b6:
        v5 = Add v3, v2
        Branch(Eq) v5, 7 -> b7, b8
    b7:
        Jump -> b3
    b8:
        v6 = Mul v5, 3
        Jump -> b3
    ");
}

#[test]
fn a_store_before_the_check_takes_the_whole_pass_along() {
    let body = "
        top: if i1 > 100 goto end 1 10
        r0 . count = i1
        i3 = i1 / i2
        i1 = i3 + 1
        goto top
        end: return i1";
    assert_snapshot!(cautious("f Cell int int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        Poll
        Branch(Gt) v1, 100 -> b1, b2
    b1:
        Jump -> b5
    b2:
        Guard(Ne, null_check) v0, null
        Store(Int +8) v0, v1
        Guard(Ne, division_by_zero) v2, 0
        v3 = Div v1, v2
        v4 = Add v3, 1
        LoopEntry
        Jump -> b3
    b3: from b2, b6
        v5 = Phi v4, v8
        Poll
        Branch(Gt) v5, 100 -> b4, b6
    b4:
        Jump -> b5
    b5: from b4, b1
        v6 = Phi v5, v1
        Return v6
    b6:
        Store(Int +8) v0, v5
        v7 = Div v5, v2
        v8 = Add v7, 1
        Jump -> b3
    ");
}

#[test]
fn a_peel_that_cannot_finish_its_pass_joins_the_loop_in_the_middle() {
    let body = "
        top: if i1 > 100 goto end 1 10
        r0 . count = i1
        i1 = i1 / i2
        inner: i1 = i1 * 3
        if i1 < 50 goto inner
        goto top
        end: return i1";
    assert_snapshot!(cautious("f Cell int int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        Poll
        Branch(Gt) v1, 100 -> b1, b2
    b1:
        Jump -> b8
    b2:
        Guard(Ne, null_check) v0, null
        Store(Int +8) v0, v1
        Guard(Ne, division_by_zero) v2, 0
        LoopEntry
        Jump -> b3
    b3: from b2, b9
        v3 = Phi v1, v6
        v4 = Div v3, v2
        LoopEntry
        Jump -> b4
    b4: from b3, b5
        v5 = Phi v4, v6
        Poll
        v6 = Mul v5, 3
        Branch(Lt) v6, 50 -> b5, b6
    b5:
        Jump -> b4
    b6:
        Poll
        Branch(Gt) v6, 100 -> b7, b9
    b7:
        Jump -> b8
    b8: from b7, b1
        v7 = Phi v6, v1
        Return v7
    b9:
        Store(Int +8) v0, v6
        Jump -> b3
    ");
}

#[test]
fn a_check_that_some_passes_skip_is_not_peeled() {
    let body = "
        top: if i1 > 100 goto end 1 10
        i1 = i1 * 3
        if i1 == 7 goto top
        i2 = r0 . count
        i1 = i1 + i2
        goto top
        end: return i1";
    assert_eq!(cautious("f Cell int -> int", body).actions_of("peel"), []);
}

#[test]
fn an_invariant_branch_is_decided_before_the_loop() {
    let body = "
        top: if i1 > 100 goto end 1 100
        i1 = i1 * 3
        if r0 == null goto top 10 90
        i2 = r0 . count
        i1 = i1 + i2
        goto top
        end: return i1";
    assert_snapshot!(World::of("f Cell int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        Branch(Ne) v0, null -> b1, b5
    b1:
        LoopEntry
        v2 = Load(Int +8) v0
        Jump -> b2
    b2: from b1, b4
        v3 = Phi v1, v5
        Poll
        Branch(Gt) v3, 100 -> b3, b4
    b3:
        Jump -> b8
    b4:
        v4 = Mul v3, 3
        v5 = Add v4, v2
        Jump -> b2
    b5:
        LoopEntry
        Jump -> b6
    b6: from b5, b9
        v6 = Phi v1, v8
        Poll
        Branch(Gt) v6, 100 -> b7, b9
    b7:
        Jump -> b8
    b8: from b3, b7
        v7 = Phi v3, v6
        Return v7
    b9:
        v8 = Mul v6, 3
        Jump -> b6
    ");
}

#[test]
fn a_branch_on_what_the_loop_writes_is_not_unswitched() {
    let body = "
        top: if i1 > 100 goto end 1 100
        i1 = i1 * 3
        i2 = r0 . count
        if i2 == 0 goto top
        r0 . count = i1
        goto top
        end: return i1";
    assert_eq!(World::of("f Cell int -> int", body).actions_of("unswitch"), []);
}

const RUNNING_TOTAL: &str = "
    i1 = 1
    top: if i1 >= 1000 goto end 1 14
    i2 = i1 - 1
    i2 = r0 @ i2
    i2 = i2 + i1
    r0 @ i1 = i2
    i1 = i1 + 1
    goto top
    end: return";

#[test]
fn unrolled_passes_share_their_test_their_index_and_what_they_stored() {
    assert_snapshot!(World::of("f int[]", RUNNING_TOTAL).ir(), @"
    b0:
        v0 = Parameter(0)
        Guard(Ne, loop_predicate) v0, null
        v1 = Length v0
        v2 = Min v1, 1000
        v3 = Add v2, -1
        Jump -> b1
    b1: from b0, b2
        v4 = Phi 1, v10
        Branch(Lt) v4, v3 -> b2, b3
    b2:
        v5 = Add v4, -1
        v6 = Load(Int *4 +16) v0, v5
        v7 = Add v4, v6
        Store(Int *4 +20) v0, v5, v7
        v8 = Add v4, 1
        v9 = Add v7, v8
        Store(Int *4 +24) v0, v5, v9
        v10 = Add v4, 2
        Jump -> b1
    b3:
        LoopEntry
        Jump -> b4
    b4: from b3, b5
        v11 = Phi v4, v15
        Branch(Lt) v11, v2 -> b5, b6
    b5:
        v12 = Add v11, -1
        v13 = Load(Int *4 +16) v0, v12
        v14 = Add v11, v13
        Store(Int *4 +20) v0, v12, v14
        v15 = Add v11, 1
        Jump -> b4
    b6:
        Guard(Ge, loop_predicate) v11, 1000
        Return
    ");
}

#[test]
fn a_loop_that_still_polls_is_not_unrolled() {
    assert_eq!(World::of("f int[]", RUNNING_TOTAL).without("polls").actions_of("unroll"), []);
}

#[test]
fn three_passes_replace_their_loop() {
    let body = "
        i1 = 0
        top: if i1 >= 3 goto end 10 30
        i0 = i0 * i0
        i0 = i0 + i1
        i1 = i1 + 1
        goto top
        end: return i0";
    assert_snapshot!(World::of("f int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Mul v0, v0
        v2 = Mul v1, v1
        v3 = Add v2, 1
        v4 = Mul v3, v3
        v5 = Add v4, 2
        Return v5
    ");
}

const DIVIDING: &str = "
    top: if i0 < 5 goto end 1 100
    i0 = i0 / i1
    goto top
    end: return i0";

#[test]
fn an_invariant_divisor_becomes_its_reciprocal() {
    assert_snapshot!(World::of("f int int -> int", DIVIDING).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        LoopEntry
        Guard(Ne, loop_predicate) v1, 0
        Guard(Gt, loop_predicate) v1, 0
        v2 = Add v1, -1
        v3 = LeadingZeros v2
        v4 = Sub 63, v3
        v5 = Shl 1L, v4
        v6 = ZeroExtend v1
        v7 = Div v5, v6
        v8 = Add v7, 1L
        Jump -> b1
    b1: from b0, b3
        v9 = Phi v0, v15
        Poll
        Branch(Lt) v9, 5 -> b2, b3
    b2:
        Return v9
    b3:
        v10 = Convert(Long) v9
        v11 = Mul v8, v10
        v12 = Shr v11, v4
        v13 = Convert(Int) v12
        v14 = Shr v9, 31
        v15 = Sub v13, v14
        Jump -> b1
    ");
}

#[test]
fn a_divisor_that_was_not_positive_stays() {
    assert_eq!(cautious("f int int -> int", DIVIDING).actions_of("strength"), []);
}

#[test]
fn the_index_of_a_column_becomes_a_variable() {
    let body = "
        i2 = 0
        top: if i2 >= 1000 goto end 1 100
        i3 = i2 * i1
        r0 @ i3 = i2
        i2 = i2 + 1
        goto top
        end: return";
    assert_snapshot!(World::of("f int[] int", body).without("unroll").ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        LoopEntry
        Guard(Ne, loop_predicate) v0, null
        v2 = Length v0
        Jump -> b1
    b1: from b0, b3
        v3 = Phi 0, v5
        v4 = Phi 0, v6
        Branch(Ge) v3, 1000 -> b2, b3
    b2:
        Return
    b3:
        Guard(Below, range_check) v4, v2
        Store(Int *4 +16) v0, v4, v3
        v5 = Add v3, 1
        v6 = Add v1, v4
        Jump -> b1
    ");
}

#[test]
fn the_path_that_has_divided_does_not_divide_again() {
    let body = "
        if i2 == 0 goto join
        i2 = i0 / i1
        join: i3 = i0 / i1
        i3 = i3 + i2
        return i3";
    assert_snapshot!(World::of("f int int int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        Branch(Eq) v2, 0 -> b1, b2
    b1:
        Guard(Ne, division_by_zero) v1, 0
        v3 = Div v0, v1
        Jump -> b3
    b2:
        Guard(Ne, division_by_zero) v1, 0
        v4 = Div v0, v1
        Jump -> b3
    b3: from b2, b1
        v5 = Phi v4, v2
        v6 = Phi v4, v3
        v7 = Add v5, v6
        Return v7
    ");
}

#[test]
fn a_flag_tells_paths_apart_after_they_have_merged() {
    let body = "
        if i2 == 0 goto join 10 90
        i2 = i0 / i1
        join: if i0 > 9 goto end 10 90
        i3 = i0 / i1
        i2 = i3 + i2
        end: return i2";
    assert_snapshot!(World::of("f int int int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        Branch(Eq) v2, 0 -> b1, b2
    b1:
        Jump -> b3
    b2:
        Guard(Ne, division_by_zero) v1, 0
        v3 = Div v0, v1
        Jump -> b3
    b3: from b1, b2
        v4 = Phi v2, v3
        v5 = Phi 0, 1
        v6 = Phi 0, v3
        Branch(Gt) v0, 9 -> b4, b5
    b4:
        Jump -> b9
    b5:
        Branch(Ne) v5, 0 -> b6, b7
    b6:
        Jump -> b8
    b7:
        Guard(Ne, division_by_zero) v1, 0
        v7 = Div v0, v1
        Jump -> b8
    b8: from b6, b7
        v8 = Phi v6, v7
        v9 = Add v4, v8
        Jump -> b9
    b9: from b4, b8
        v10 = Phi v4, v9
        Return v10
    ");
}

#[test]
fn each_arm_reuses_what_it_has() {
    let body = "
        if i2 == 0 goto other 40 60
        i2 = i0 / i1
        goto join
        other: i2 = i1 / i0
        join: i3 = i0 / i1
        i4 = i1 / i0
        i3 = i3 + i4
        i3 = i3 + i2
        return i3";
    let actions = World::of("f int int int -> int", body).actions_of("pre");
    assert_eq!(actions.iter().filter(|&&action| action == Action::Duplicated).count(), 2);
}

#[test]
fn an_operand_that_was_overwritten_is_divided_again() {
    let body = "
        if i2 == 0 goto join
        i3 = r0 . count
        i2 = i3 / i1
        r0 . count = i2
        join: i3 = r0 . count
        i3 = i3 / i1
        return i3";
    let ir = World::of("f Cell int int -> int", body).ir();
    assert_eq!(ir.matches("Div").count(), 2, "{ir}");
}
