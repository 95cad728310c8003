//! `locks`.

use super::World;

#[test]
fn neighbouring_sections_share_a_lock_that_a_guard_between_gives_up() {
    let body = "
        lock r0
        r0 . count = i1
        unlock r0
        i2 = i1 / i1
        lock r0
        r0 . count = i2
        unlock r0
        return i2";
    let ir = World::of("f Cell int -> int", body).ir_with_states();
    assert_eq!([ir.matches("MonitorEnter").count(), ir.matches("MonitorExit").count()], [1, 1], "{ir}");
    let corrected: Vec<_> = ir.lines().filter(|line| line.contains("lock=v0 lock=-1")).collect();
    std::assert_matches!(corrected[..], [guard] if guard.contains("division_by_zero"), "{ir}");
}

#[test]
fn a_lock_is_not_kept_while_another_is_taken() {
    let body = "
        lock r0
        unlock r0
        lock r1
        unlock r1
        lock r0
        unlock r0
        return i2";
    assert_eq!(World::of("f Cell Cell int -> int", body).ir().matches("MonitorEnter").count(), 3);
}

#[test]
fn an_inner_lock_goes_unless_an_exception_could_leave_it_uncounted() {
    let entries = |body| World::of("f Cell int -> int", body).ir().matches("MonitorEnter").count();
    assert_eq!(entries("lock r0 \n lock r0 \n r0 . count = i1 \n unlock r0 \n unlock r0 \n return i1"), 1);
    assert_eq!(entries("lock r0 \n lock r0 \n call opaque r0 \n unlock r0 \n unlock r0 \n return i1"), 2);
}

#[test]
fn locks_that_do_not_pair_up_are_left_alone() {
    let body = "
        lock r0
        unlock r1
        lock r0
        unlock r1
        return i2";
    assert_eq!(World::of("f Cell Cell int -> int", body).ir().matches("MonitorEnter").count(), 2);
}
