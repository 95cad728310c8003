//! Folding, `cse`, `thread`, `select` and `divide`.

use insta::assert_snapshot;
use report::DeoptReason;

use super::World;

const RARE_NEGATIVE: &str = "
    if i0 < 0 goto negative 0 1000
    return i0
    negative: i0 = i0 * -3
    return i0";

#[test]
fn a_repeated_load_and_its_checks_go() {
    let body = "
        i1 = r0 . count
        i2 = r0 . count
        i1 = i1 + i2
        return i1";
    assert_snapshot!(World::of("f Cell -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        Guard(Ne, null_check) v0, null
        v1 = Load(Int +8) v0
        v2 = Add v1, v1
        Return v2
    ");
}

#[test]
fn a_store_through_a_possible_alias_keeps_the_load() {
    let body = "
        i3 = r0 . count
        r1 . count = i2
        i4 = r0 . count
        i5 = r1 . count
        i3 = i3 + i4
        i3 = i3 + i5
        return i3";
    assert_snapshot!(World::of("f Cell Cell int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Parameter(2)
        Guard(Ne, null_check) v0, null
        v3 = Load(Int +8) v0
        Guard(Ne, null_check) v1, null
        Store(Int +8) v1, v2
        v4 = Load(Int +8) v0
        v5 = Add v3, v4
        v6 = Add v2, v5
        Return v6
    ");
}

#[test]
fn a_volatile_read_keeps_the_load() {
    let body = "
        i1 = r0 . count
        i2 = r0 . flag
        i2 = r0 . count
        i1 = i1 + i2
        return i1";
    assert_snapshot!(World::of("f Cell -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        Guard(Ne, null_check) v0, null
        v1 = Load(Int +8) v0
        v2 = Load(Int +12) v0
        v3 = Load(Int +8) v0
        v4 = Add v1, v3
        Return v4
    ");
}

#[test]
fn a_call_keeps_the_load() {
    let body = "
        i1 = r0 . count
        call opaque r0
        i2 = r0 . count
        i1 = i1 + i2
        return i1";
    assert_snapshot!(World::of("f Cell -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        Poll
        Guard(Ne, null_check) v0, null
        v1 = Load(Int +8) v0
        v2 = Call @0, v0
        v3 = Load(Int +8) v0
        v4 = Add v1, v3
        Return v4
    ");
}

#[test]
fn adding_zero_folds_for_integers_only() {
    let body = "
        i0 = i0 + 0
        d2 = 0
        d1 = d1 + d2
        if i0 == 3 goto end
        return d2
        end: return d1";
    assert_snapshot!(World::of("f int double -> double", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        Branch(Eq) v0, 3 -> b1, b2
    b1:
        v2 = Add v1, 0.0
        Return v2
    b2:
        Return 0.0
    ");
}

#[test]
fn a_branch_never_taken_is_a_guard() {
    assert_snapshot!(World::of("f int -> int", RARE_NEGATIVE).ir(), @"
    b0:
        v0 = Parameter(0)
        Guard(Ge, unreached) v0, 0
        Return v0
    ");
}

#[test]
fn a_branch_whose_guard_failed_is_a_branch() {
    assert_snapshot!(World::of("f int -> int", RARE_NEGATIVE).having_failed(DeoptReason::Unreached, 1).ir(), @"
    b0:
        v0 = Parameter(0)
        Branch(Lt) v0, 0 -> b1, b2
    b1:
        v1 = Mul v0, -3
        Return v1
    b2:
        Return v0
    ");
}

#[test]
fn a_flag_that_is_tested_at_once_disappears() {
    let body = "
        i2 = 0
        if i1 < 5 goto test
        call opaque r0
        i2 = 1
        test: if i2 == 0 goto end
        r0 . count = i1
        end: return";
    assert_snapshot!(World::of("f Cell int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        Poll
        Branch(Lt) v1, 5 -> b1, b2
    b1:
        Jump -> b3
    b2:
        v2 = Call @0, v0
        Guard(Ne, null_check) v0, null
        Store(Int +8) v0, v1
        Jump -> b3
    b3: from b1, b2
        Return
    ");
}

#[test]
fn an_even_branch_becomes_a_select() {
    let body = "
        if i0 < i1 goto end
        i0 = i0 - i1
        end: return i0";
    assert_snapshot!(World::of("f int int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Sub v0, v1
        v3 = Select(Lt) v0, v1, v0, v2
        Return v3
    ");
}

#[test]
fn a_lopsided_branch_stays() {
    let body = "
        if i0 < i1 goto end 990 10
        i0 = i0 - i1
        end: return i0";
    assert_snapshot!(World::of("f int int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        Branch(Lt) v0, v1 -> b1, b2
    b1:
        Jump -> b3
    b2:
        v2 = Sub v0, v1
        Jump -> b3
    b3: from b1, b2
        v3 = Phi v0, v2
        Return v3
    ");
}

#[test]
fn division_by_a_constant_is_a_multiplication() {
    let body = "
        i0 = i0 / 7
        return i0";
    assert_snapshot!(World::of("f int -> int", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Convert(Long) v0
        v2 = Mul v1, 2454267027L
        v3 = Shr v2, 34
        v4 = Convert(Int) v3
        v5 = Shr v0, 31
        v6 = Sub v4, v5
        Return v6
    ");
}

#[test]
fn a_carry_spelled_with_bitwise_operators_is_a_comparison() {
    let body = "
        l2 = l0 + l1
        l3 = l0 ^ l1
        l4 = l2 ^ -1
        l3 = l3 & l4
        l4 = l0 & l1
        l3 = l3 | l4
        l3 = l3 >>> 63
        return l3";
    assert_snapshot!(World::of("f long long -> long", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Add v0, v1
        v3 = Carry v2, v0
        Return v3
    ");
}

#[test]
fn signed_overflow_is_not_a_carry() {
    let body = "
        l2 = l0 + l1
        l3 = l0 ^ l2
        l4 = l1 ^ l2
        l3 = l3 & l4
        l3 = l3 >>> 63
        return l3";
    assert_snapshot!(World::of("f long long -> long", body).ir(), @"
    b0:
        v0 = Parameter(0)
        v1 = Parameter(1)
        v2 = Add v0, v1
        v3 = Xor v0, v2
        v4 = Xor v1, v2
        v5 = And v3, v4
        v6 = Ushr v5, 63
        Return v6
    ");
}
