//! What bytecode decodes to.

use crate::support::{Builder, Method, check_decoded, parse};
use crate::verification::world;
use flatjvm_classfile::{Decoded, Kind, Liveness, Pc, Reg};
use insta::assert_snapshot;

fn decode(header: &str, body: &str) -> Decoded {
    let class = parse(&Builder::new(49).with(Method(header, body)));
    world().verify(&class).unwrap();
    let decoded = class.decode(&class.methods[0]).unwrap();
    check_decoded(&class, &class.methods[0], &decoded);
    decoded
}

#[test]
fn loads_constants_and_stores_fold_into_a_loop() {
    let body = "lconst_0; lstore_3; goto test
        body: ldc2_w 3; lload_3; lmul; lload_0; ladd; lstore_3; iinc 2 -1
        test: iconst_0; iload_2; if_icmplt body; lload_3; lreturn";
    assert_snapshot!(decode("static f(JI)J", body), @r"
    0: r2 = long 0
    1: jump @5
    2: r3 = mul.long r2, 3
    3: r2 = add.long r3, r0
    4: r1 = add.int r1, -1
    5: if gt.int r1, 0 jump @2
    6: return.long r2
    ");
}

#[test]
fn a_long_comparison_fuses_and_a_large_constant_takes_a_register() {
    let body = "lload_0; ldc2_w 5000000000; lcmp; ifle no; iconst_1; goto end; no: iconst_0; end: ireturn";
    assert_snapshot!(decode("static f(J)Z", body), @r"
    0: r1 = long 5000000000
    1: if le.long r0, r1 jump @4
    2: r2 = int 1
    3: return.int r2
    4: r2 = int 0
    5: return.int r2
    ");
}

#[test]
fn a_result_of_unknown_range_is_narrowed() {
    assert_snapshot!(decode("static f(I)Z", "iload_0; ifeq two; iload_0; ireturn; two: iconst_2; ireturn"), @r"
    0: if eq.int r0, 0 jump @3
    1: r1 = convert.int.boolean r0
    2: return.int r1
    3: r1 = int 0
    4: return.int r1
    ");
}

#[test]
fn a_local_is_saved_before_it_is_overwritten() {
    let body = "iload_0; iinc 0 1; iload_1; iload_0; istore_1; isub; ireturn";
    assert_snapshot!(decode("static f(II)I", body), @r"
    0: r2 = move.int r0
    1: r0 = add.int r0, 1
    2: r3 = move.int r1
    3: r1 = move.int r0
    4: r2 = sub.int r2, r3
    5: return.int r2
    ");
}

#[test]
fn a_cycle_of_moves_spares_the_branch_operand() {
    let body = "iload_0; ineg; iload_1; ineg; swap; dup; ifeq end; iinc 0 1; end: isub; ireturn";
    assert_snapshot!(decode("static f(II)I", body), @r"
    0: r2 = negate.int r0
    1: r3 = negate.int r1
    2: r4 = move.int r2
    3: r2 = move.int r3
    4: r3 = move.int r4
    5: if eq.int r4, 0 jump @7
    6: r0 = add.int r0, 1
    7: r2 = sub.int r2, r3
    8: return.int r2
    ");
}

#[test]
fn wide_values_shuffle_as_one() {
    let body = "iload_2; lload_0; dup2_x1; pop2; dup_x2; pop; lconst_1; dup2_x2; invokestatic p/T.g(IJJJ)V; return";
    assert_snapshot!(decode("static f(JI)V", body), @r"
    0: r2 = long 1
    1: r3 = long 1
    2: invoke.static #6(r1, r2, r0, r3)
    3: return
    ");
}

#[test]
fn a_cast_result_goes_straight_to_its_local_unless_a_handler_could_see_it() {
    let cast = "invokestatic p/T.g()[I; checkcast p/T; astore_0";
    let body = format!("{cast}; start: {cast}; end: aload_0; areturn; caught: aload_0; areturn; try start end caught");
    assert_snapshot!(decode("static f()Lp/T;", &body), @r"
    0: r1 = invoke.static #6()
    1: cast r1, #2
    2: r0 = invoke.static #6()
    3: cast r0, #2
    4: r1 = move.ref r0
    5: return.ref r1
    6: r0 = catch
    7: return.ref r1
    try @2..@5 catch any @6
    ");
}

#[test]
fn a_loop_through_a_handler_has_a_backward_jump() {
    let body = "aconst_null; again: pop; invokestatic p/T.g()V; end: return; nop; return; try again end again";
    assert_snapshot!(decode("static f()V", body), @r"
    0: r0 = null
    1: invoke.static #6()
    2: return
    3: r0 = catch
    4: jump @1
    try @1..@2 catch any @3
    ");
}

#[test]
fn a_synchronized_method_unlocks_on_every_exit() {
    let body = "start: aload_0; getfield p/T.x:I; ifeq zero; aconst_null; astore_0; iconst_1; ireturn
        zero: invokestatic p/T.g()I; ireturn; end: iconst_2; ireturn; try start end end java/lang/Error";
    assert_snapshot!(decode("synchronized f()I", body), @r"
    0: r1 = move.ref r0
    1: lock r1
    2: r2 = get.int r0.#6
    3: if eq.int r2, 0 jump @8
    4: r0 = null
    5: r2 = int 1
    6: unlock r1
    7: return.int r2
    8: r2 = invoke.static #10()
    9: unlock r1
    10: return.int r2
    11: r2 = catch
    12: r3 = int 2
    13: unlock r1
    14: return.int r3
    15: r2 = catch
    16: unlock r1
    17: throw r2
    try @2..@4 catch #12 @11
    try @8..@9 catch #12 @11
    try @2..@4 catch any @15
    try @8..@9 catch any @15
    ");
    assert_snapshot!(decode("static synchronized f()V", "return"), @r"
    0: r0 = constant.ref #5
    1: lock r0
    2: unlock r0
    3: return
    ");
}

#[test]
fn switches_and_wide_forms() {
    let body = "limits 1 300; iload_0; bytes 196 54 1 0; bytes 196 132 1 0 255 0; bytes 196 21 1 0
        tableswitch other -1 1 a other b; a: iconst_1; ireturn; b: goto_w a
        other: iload_0; lookupswitch a 2 -9 b 9 other";
    assert_snapshot!(decode("static f(I)I", body), @r"
    0: r1 = move.int r0
    1: r1 = add.int r1, -256
    2: switch r1 [-1: @3, 1: @5] else @6
    3: r2 = int 1
    4: return.int r2
    5: jump @3
    6: switch r0 [-9: @5, 9: @6] else @3
    ");
}

pub const SUBROUTINES: [&str; 3] = [
    "start: invokestatic p/T.g()V; end: jsr finally; iload_0; ireturn
    caught: astore_1; jsr_w finally; aload_1; athrow
    finally: astore_2; iinc 0 1; ret 2; try start end caught",
    "jsr outer; iload_0; ireturn
    outer: astore_1; jsr inner; iinc 0 1; ret 1
    inner: astore_2; iload_0; ifeq both; ret 2; both: ret 1",
    "loop: jsr finally; iload_0; ireturn
    finally: iload_0; swap; astore_1; iinc 0 -1; ifne loop; ret 1",
];

#[test]
fn subroutines_are_inlined() {
    let [twice, nested, left_by_a_jump] = SUBROUTINES.map(|body| decode("static f(I)I", body));
    assert_snapshot!(twice, @r"
    0: invoke.static #6()
    1: jump @6
    2: return.int r0
    3: r2 = move.ref r1
    4: jump @7
    5: throw r2
    6: jump @8
    7: jump @10
    8: r0 = add.int r0, 1
    9: jump @2
    10: r0 = add.int r0, 1
    11: jump @5
    12: r1 = catch
    13: jump @3
    try @0..@1 catch any @12
    ");
    assert_snapshot!(nested, @r"
    0: jump @2
    1: return.int r0
    2: jump @6
    3: r0 = add.int r0, 1
    4: jump @1
    5: jump @1
    6: if eq.int r0, 0 jump @5
    7: jump @3
    ");
    assert_snapshot!(left_by_a_jump, @r"
    0: jump @2
    1: return.int r0
    2: r1 = move.int r0
    3: r0 = add.int r0, -1
    4: if ne.int r1, 0 jump @0
    5: jump @1
    ");
}

#[test]
fn subroutines_left_by_exceptions_do_not_multiply_the_rest() {
    let step = |n| {
        format!(
            "jsr s{n}; goto e{n}; s{n}: astore {n}; t{n}: invokestatic p/T.g()V; ret {n}; h{n}: pop; e{n}:
            try t{n} h{n} h{n}\n"
        )
    };
    let decoded = decode("static f()V", &format!("limits 1 30\n{}return", (0..30).map(step).collect::<String>()));
    assert!(decoded.instructions.len() < 30 * 10, "{decoded}");
}

#[test]
fn a_handler_keeps_the_old_value_of_a_result_register_alive() {
    let body = "start: aload_1; invokestatic p/T.g(Lp/T;)I; istore_0; end: iload_0; ireturn
        caught: aload_0; athrow; try start end caught";
    let liveness = Liveness::of(&decode("static f(Ljava/lang/Error;Lp/T;Lp/T;)I", body));
    assert_eq!(liveness.references_before(Pc(0)).collect::<Vec<_>>(), [Reg(0), Reg(1)]);
    assert_eq!(liveness.live_across(Pc(0)).collect::<Vec<_>>(), [(Reg(0), Kind::Ref)]);
    assert_eq!(liveness.live_before(Pc(1)).collect::<Vec<_>>(), [(Reg(0), Kind::Int)]);
}
