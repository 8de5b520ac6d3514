//! Where globalized variables go.

use super::*;

/// Code that allocates `%name`, lets unknown code keep it, and frees it.
fn escaping(name: &str, size: u64, align: u32) -> String {
    format!(
        "%{name} = call align {align} ptr @__kmpc_alloc_shared(i64 {size})
         call void @unknown(ptr %{name})
         call void @__kmpc_free_shared(ptr %{name}, i64 {size})\n"
    )
}

#[track_caller]
fn assert_stays(parts: &[&str]) {
    let ir = device(parts);
    check(
        &ir,
        "CHECK-NOT: addrspace(3)\nCHECK: call {{.*}}@__kmpc_alloc_shared\nCHECK: call void @__kmpc_free_shared",
    );
    assert!(!said(&ir, "OMP112").is_empty());
}

#[test]
fn the_main_threads_variable_moves_to_shared_memory_with_its_own_alignment() {
    let helper = function("internal void @helper()", &escaping("wide", 64, 32));
    let ir = device(&[&kernel("k", GENERIC, &(escaping("small", 16, 4) + "call void @helper()")), &helper]);
    let checks = "CHECK: @small_shared = internal addrspace(3) global [16 x i8] poison, align 4
        CHECK: @wide_shared = internal addrspace(3) global [64 x i8] poison, align 32
        CHECK-NOT: call {{.*}}@__kmpc_{{alloc|free}}_shared";
    check(&ir, checks);
    assert_eq!(
        said(&ir, "OMP111")[0],
        "Replaced a globalized variable with 16 bytes of shared memory. [OMP111]"
    );
}

#[test]
fn a_variable_that_is_accessed_atomically_stays_off_the_stack() {
    let update = function("internal void @update(ptr %p)", "%old = atomicrmw add ptr %p, i32 1 monotonic")
        + "declare void @unseen(ptr captures(none)) nosync \"llvm.assume\"=\"omp_no_openmp\"\n";
    let with = |access: &str| {
        format!(
            "%own = call align 4 ptr @__kmpc_alloc_shared(i64 4)
             store i32 1, ptr %own
             {access}
             call void @__kmpc_free_shared(ptr %own, i64 4)\n"
        )
    };
    for access in [
        "%pair = cmpxchg ptr %own, i32 1, i32 5 monotonic monotonic",
        "%old = load atomic i32, ptr %own acquire, align 4",
        "call void @update(ptr %own)",
        "call void @unseen(ptr %own)",
    ] {
        assert_stays(&[&kernel("k", SPMD, &with(access)), &update]);
        for after in [String::new(), region("body")] {
            let ir = device(&[&kernel("k", GENERIC, &(with(access) + &after)), &update, BODY]);
            check(&ir, "CHECK: @own_shared = internal addrspace(3) global [4 x i8]");
        }
    }
    assert_eq!(said(&device(&[&kernel("k", SPMD, &with("%old = load i32, ptr %own"))]), "OMP110").len(), 1);
}

#[test]
fn the_argument_form_of_llvm_14_is_known() {
    let ir = r#"
target triple = "amdgcn-amd-amdhsa"
@k_exec_mode = weak constant i8 1
define weak amdgpu_kernel void @k() {
  %role = call i32 @__kmpc_target_init(i8* null, i8 1, i1 true, i1 true)
  %main = icmp eq i32 %role, -1
  br i1 %main, label %user, label %exit
user:
  %x = call align 8 i8* @__kmpc_alloc_shared(i64 24)
  call void @unknown(i8* %x)
  call void @__kmpc_free_shared(i8* %x, i64 24)
  call void @__kmpc_target_deinit(i8* null, i8 1, i1 true)
  br label %exit
exit:
  ret void
}
declare void @unknown(i8*)
declare i32 @__kmpc_target_init(i8*, i8, i1, i1)
declare void @__kmpc_target_deinit(i8*, i8, i1)
declare i8* @__kmpc_alloc_shared(i64)
declare void @__kmpc_free_shared(i8*, i64)"#;
    check(ir, "CHECK: addrspace(3) global [24 x i8] poison, align 8\nCHECK-NOT: call {{.*}}_shared(");
}

#[test]
fn a_variable_that_every_thread_makes_stays() {
    assert_stays(&[&kernel("k", SPMD, &escaping("x", 8, 8))]);
    let body = function("internal void @body(ptr %a, ptr %b)", &escaping("x", 8, 8));
    assert_stays(&[
        &kernel("k", GENERIC, &format!("call void @unknown(ptr null)\n{}", region("body"))),
        &body,
    ]);
}

#[test]
fn a_variable_of_a_function_with_other_callers_stays() {
    let (generic, helper) = (
        kernel("k", GENERIC, "call void @helper()"),
        function("internal void @helper()", &escaping("x", 8, 8)),
    );
    assert_stays(&[&generic, &helper, &kernel("other", SPMD, "call void @helper()")]);
    assert_stays(&[&generic, &helper, &function("ptx_kernel void @cuda()", "call void @helper()")]);
    assert_stays(&[&generic, &helper, "@table = global ptr @helper"]);
}

#[test]
fn a_variable_that_may_live_twice_stays() {
    let again = escaping("x", 8, 8).replace("call void @unknown", "call void @helper()\n call void @unknown");
    assert_stays(&[
        &kernel("k", GENERIC, "call void @helper()"),
        &function("internal void @helper()", &again),
    ]);
    let in_loop = "br label %loop
        loop:\n %x = call align 8 ptr @__kmpc_alloc_shared(i64 8)\n call void @unknown(ptr %x)
        %more = load i1, ptr %data\n br i1 %more, label %loop, label %done
        done:\n call void @__kmpc_free_shared(ptr %x, i64 8)";
    assert_stays(&[&kernel("k", GENERIC, in_loop)]);
}

#[test]
fn a_variable_that_each_round_of_a_loop_frees_moves() {
    let code = format!(
        "br label %loop\nloop:\n{} %more = load i1, ptr %data\n br i1 %more, label %loop, label %done\ndone:",
        escaping("x", 8, 8)
    );
    check(&device(&[&kernel("k", GENERIC, &code)]), "CHECK: @x_shared");
}

#[test]
fn a_variable_of_varying_size_stays() {
    let code = format!("%size = zext i32 %n to i64\n{}", escaping("x", 777, 8).replace("777", "%size"));
    assert_stays(&[&kernel("k", GENERIC, &code)]);
}

#[test]
fn each_kernel_stays_within_the_limit_counting_what_it_has() {
    let two = escaping("first", 30_000, 8) + &escaping("second", 30_000, 8);
    let full = format!("store i8 0, ptr addrspace(3) @big\n{}", escaping("third", 20_000, 8));
    let ir = device(&[
        &kernel("a", GENERIC, &two),
        &kernel("b", GENERIC, &full),
        &kernel("c", GENERIC, &escaping("fourth", 30_000, 8)),
        "@big = internal addrspace(3) global [30000 x i8] poison",
    ]);
    check(
        &ir,
        "CHECK: @first_shared\nCHECK-NEXT: @fourth_shared\nCHECK: %second = call\nCHECK: %third = call",
    );
}

#[test]
fn a_shared_helpers_variable_must_fit_in_every_kernel() {
    let ir = device(&[
        &kernel("a", GENERIC, "call void @helper()"),
        &kernel("b", GENERIC, "store i8 0, ptr addrspace(3) @big\n call void @helper()"),
        &function("internal void @helper()", &escaping("x", 20_000, 8)),
        "@big = internal addrspace(3) global [30000 x i8] poison",
    ]);
    check(&ir, "CHECK-NOT: @x_shared\nCHECK: %x = call");
}

#[test]
fn a_variable_that_stays_with_its_thread_moves_to_the_stack_and_tail_calls_end() {
    let code = escaping("x", 12, 32).replace("call void @unknown", "tail call void @fill");
    let fill = function("internal void @fill(ptr %p)", "store i32 1, ptr %p");
    let ir = device(&[&kernel("k", SPMD, &code), &fill]);
    check(&ir, "CHECK: alloca [12 x i8], align 32\nCHECK-NOT: tail\nCHECK: call void @fill");
    assert_eq!(said(&ir, "OMP110").len(), 1);
}

#[test]
fn a_miss_names_the_kernel_and_the_calls_down_to_the_capture() {
    let keep = function("internal void @keep(ptr %p)", "call void @unknown(ptr %p)");
    let ir = device(&[&kernel("k", SPMD, &escaping("x", 8, 8).replace("@unknown", "@keep")), &keep]);
    let text = &said(&ir, "OMP113")[0];
    for part in ["kernel k", "k calls keep", "the call of unknown", "define the function"] {
        assert!(text.contains(part), "{text}");
    }
}
