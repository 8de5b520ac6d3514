//! What a function does with a pointer argument: `captures`, access, `nofree` and `initializes`.

use super::holds;

#[test]
fn each_use_captures_its_own_components() {
    holds(
        "@g = global ptr null
        ; @loads:arg0 captures(none); @calls:arg0 captures(none); @returns:arg0 captures(ret: address, provenance)
        define i32 @loads(ptr %p) { %q = getelementptr i8, ptr %p, i64 4  %v = load i32, ptr %q  ret i32 %v }
        define void @calls(ptr %p) { call void %p()  ret void }
        define ptr @returns(ptr %p) { %q = getelementptr i8, ptr %p, i64 4  ret ptr %q }
        ; @tests:arg0 captures(address_is_null); @offset:arg0 captures(address); @compares:arg1 captures(address)
        define i1 @tests(ptr %p) { %c = icmp eq ptr %p, null  ret i1 %c }
        define i1 @offset(ptr %p, i64 %n) { %q = getelementptr i8, ptr %p, i64 %n  %c = icmp eq ptr %q, null  ret i1 %c }
        define i1 @compares(ptr %p, ptr %q) { %c = icmp ult ptr %p, %q  ret i1 %c }
        ; @stores:arg0 !captures; @casts:arg0 !captures; @swaps:arg0 captures(none); @swaps:arg1 !captures
        define void @stores(ptr %p) { store ptr %p, ptr @g  ret void }
        define i64 @casts(ptr %p) { %n = ptrtoint ptr %p to i64  ret i64 %n }
        define void @swaps(ptr %p, ptr %q) { %v = cmpxchg ptr %p, ptr null, ptr %q seq_cst seq_cst  ret void }
        ; @itself:arg0 !captures; @volatile:arg0 captures(address); @fills:arg0 captures(address)
        define void @itself(ptr %p) { store ptr %p, ptr %p  ret void }
        define i8 @volatile(ptr %p) { %v = load volatile i8, ptr %p  ret i8 %v }
        define void @fills(ptr %p) { call void @llvm.memset(ptr %p, i8 0, i64 8, i1 true)  ret void }",
    );
}

#[test]
fn a_pointer_is_followed_through_calls_that_return_it() {
    holds(
        "@g = global ptr null
        define ptr @next(ptr %p) { %q = getelementptr i8, ptr %p, i64 4  ret ptr %q }
        ; @reads:arg0 captures(none) readonly; @writes:arg0 captures(none) writeonly; @leaks:arg0 !captures
        define i8 @reads(ptr %p) { %q = call ptr @next(ptr %p)  %v = load i8, ptr %q  ret i8 %v }
        define void @writes(ptr %p) { %q = call ptr @next(ptr %p)  store i8 0, ptr %q  ret void }
        define void @leaks(ptr %p) { %q = call ptr @next(ptr %p)  store ptr %q, ptr @g  ret void }
        define i1 @tests(ptr %p) { %c = icmp eq ptr %p, null  ret i1 %c }
        ; @moved:arg0 captures(address)
        define i1 @moved(ptr %p) { %q = call ptr @next(ptr %p)  %c = call i1 @tests(ptr %q)  ret i1 %c }",
    );
}

#[test]
fn a_capture_reaches_every_argument_that_recursion_rotates_into_it() {
    holds(
        "@g = global ptr null
        ; @f:arg0 !captures; @f:arg1 !captures; @f:arg2 captures(none) readnone
        define void @f(ptr %a, ptr %b, ptr %c, i1 %more) {
          store ptr %a, ptr @g  br i1 %more, label %x, label %y
          x: call void @f(ptr %b, ptr %a, ptr %c, i1 false)  ret void
          y: ret void }",
    );
}

#[test]
fn a_call_that_only_reads_can_leak_by_its_result_or_by_not_returning() {
    holds(
        "declare void @silent(ptr) memory(read) nounwind willreturn
        declare void @may_hang(ptr) memory(read) nounwind
        declare void @may_throw(ptr) memory(read) willreturn
        declare i64 @answers(ptr) memory(read) nounwind willreturn
        ; @a:arg0 captures(none); @b:arg0 !captures(none); @c:arg0 !captures(none); @d:arg0 !captures
        define void @a(ptr %p) { call void @silent(ptr %p)  ret void }
        define void @b(ptr %p) { call void @may_hang(ptr %p)  ret void }
        define void @c(ptr %p) { call void @may_throw(ptr %p)  ret void }
        define i64 @d(ptr %p) { %v = call i64 @answers(ptr %p)  ret i64 %v }",
    );
}

#[test]
fn access_is_what_the_uses_do() {
    holds(
        "; @copy:arg0 writeonly; @copy:arg1 readonly; @copy:arg2 readnone; @both:arg0 !readonly !writeonly !readnone
        define void @copy(ptr %to, ptr %from, ptr %unused) { %v = load i8, ptr %from  store i8 %v, ptr %to  ret void }
        define void @both(ptr %p) { call void @copy(ptr %p, ptr %p, ptr null)  ret void }
        ; @atomic:arg0 !readonly !writeonly; @volatile:arg0 !readonly !writeonly
        define void @atomic(ptr %p) { %v = atomicrmw xchg ptr %p, i8 0 monotonic  ret void }
        define i8 @volatile(ptr %p) { %v = load volatile i8, ptr %p  ret i8 %v }
        ; @merged:arg0 writeonly; @merged:arg1 writeonly
        define void @merged(ptr %p, ptr %q, i1 %c) { %r = select i1 %c, ptr %p, ptr %q  store i8 0, ptr %r  ret void }",
    );
}

#[test]
fn a_write_through_an_escaped_copy_counts() {
    holds(
        "@g = global ptr null
        declare void @keeps(ptr readonly)
        declare void @unknown()
        define void @writes_g() { %q = load ptr, ptr @g  store i8 0, ptr %q  ret void }
        ; @stack:arg0 !readonly !readnone; @global:arg0 !readonly !readnone; @kept:arg0 !readonly !readnone
        define void @stack(ptr %p) { %a = alloca ptr  store ptr %p, ptr %a  %q = load ptr, ptr %a  store i8 0, ptr %q  ret void }
        define void @global(ptr %p) { store ptr %p, ptr @g  call void @writes_g()  ret void }
        define void @kept(ptr %p) { call void @keeps(ptr %p)  call void @unknown()  ret void }
        ; @integer:arg0 !readonly !readnone; @vector:arg0 !readonly !readnone
        define void @integer(ptr %p) { %n = ptrtoint ptr %p to i64  %q = inttoptr i64 %n to ptr  store i8 0, ptr %q  ret void }
        define void @vector(ptr %p) {
          %v = getelementptr i8, ptr %p, <2 x i64> <i64 0, i64 1>
          %q = extractelement <2 x ptr> %v, i32 1  store i8 0, ptr %q  ret void }",
    );
}

#[test]
fn an_argument_is_not_freed_unless_it_reaches_something_that_may_free() {
    holds(
        "target triple = \"x86_64-unknown-linux-gnu\"
        @g = global ptr null
        declare void @free(ptr)
        declare void @unknown()
        ; @one:arg0 !nofree; @one:arg1 nofree; @above:arg0 nofree; @above:arg1 !nofree; @escapes:arg0 !nofree
        define void @one(ptr %p, ptr %q) { store i8 0, ptr %q  call void @free(ptr %p)  ret void }
        define void @above(ptr %p, ptr %q) { call void @one(ptr %q, ptr %p)  ret void }
        define void @escapes(ptr %p) { store ptr %p, ptr @g  call void @unknown()  ret void }
        define ptr @same(ptr %p) { ret ptr %p }
        ; @returned:arg0 !nofree
        define void @returned(ptr %p) { %q = call ptr @same(ptr %p)  call void @free(ptr %q)  ret void }",
    );
}

#[test]
fn initializes_has_the_bytes_written_first_on_every_path() {
    holds(
        "; @fields:arg0 initializes((0, 4), (8, 16)); @fills:arg0 initializes((0, 32)); @above:arg0 initializes((4, 36))
        define void @fields(ptr %p) { store i32 0, ptr %p  %q = getelementptr i8, ptr %p, i64 8  store i64 0, ptr %q  ret void }
        define void @fills(ptr %p) { call void @llvm.memset(ptr %p, i8 0, i64 32, i1 false)  ret void }
        define void @above(ptr %p) { %q = getelementptr i8, ptr %p, i64 4  call void @fills(ptr %q)  ret void }
        ; @sides:arg0 initializes((0, 2)); @one_side:arg0 !initializes; @read_after:arg0 initializes((0, 1))
        define void @sides(ptr %p, i1 %c) {
          br i1 %c, label %a, label %b  a: store i32 0, ptr %p  ret void  b: store i16 0, ptr %p  ret void }
        define void @one_side(ptr %p, i1 %c) { br i1 %c, label %a, label %b  a: store i32 0, ptr %p  ret void  b: ret void }
        define i8 @read_after(ptr %p) { store i8 0, ptr %p  %v = load i8, ptr %p  ret i8 %v }",
    );
}

#[test]
fn a_byte_that_may_be_read_first_is_not_initialized() {
    holds(
        "@g = global ptr null
        declare void @unknown()
        declare void @reads(ptr captures(none))
        ; @loads:arg0 !initializes; @passes:arg0 !initializes; @escapes:arg0 !initializes; @moves:arg0 !initializes
        define i8 @loads(ptr %p) { %v = load i8, ptr %p  store i8 0, ptr %p  ret i8 %v }
        define void @passes(ptr %p) { call void @reads(ptr %p)  store i8 0, ptr %p  ret void }
        define void @escapes(ptr %p) { store ptr %p, ptr @g  call void @unknown()  store i8 0, ptr %p  ret void }
        define void @moves(ptr %p) { call void @llvm.memmove(ptr %p, ptr %p, i64 8, i1 false)  ret void }
        ; @indexed:arg0 !initializes; @twice:arg0 !initializes
        define i8 @indexed(ptr %p, i64 %i) {
          %q = getelementptr i8, ptr %p, i64 %i  %v = load i8, ptr %q  store i8 0, ptr %p  ret i8 %v }
        define void @copy(ptr %to, ptr %from) { %v = load i8, ptr %from  store i8 %v, ptr %to  ret void }
        define void @twice(ptr %p) { call void @copy(ptr %p, ptr %p)  ret void }",
    );
}

#[test]
fn only_a_plain_write_that_is_sure_to_happen_initializes() {
    holds(
        "declare i32 @personality(...)
        declare void @sets(ptr captures(none) writeonly initializes((0, 4)))
        ; @volatile:arg0 !initializes; @atomic:arg0 !initializes; @either:arg0 !initializes; @some:arg0 !initializes
        define void @volatile(ptr %p) { store volatile i8 0, ptr %p  ret void }
        define void @atomic(ptr %p) { store atomic i8 0, ptr %p monotonic, align 1  ret void }
        define void @either(ptr %p, ptr %q, i1 %c) { %r = select i1 %c, ptr %p, ptr %q  store i8 0, ptr %r  ret void }
        define void @some(ptr %p, i64 %n) { call void @llvm.memset(ptr %p, i8 0, i64 %n, i1 false)  ret void }
        ; @calls:arg0 initializes((0, 4)); @catches:arg0 !initializes; @own:arg0 !initializes
        define void @calls(ptr %p) { call void @sets(ptr %p)  ret void }
        define void @catches(ptr %p) personality ptr @personality {
          invoke void @sets(ptr %p) to label %ok unwind label %pad
          pad: %e = landingpad { ptr, i32 } catch ptr null  ret void
          ok: ret void }
        define void @own(ptr %p, i1 %c) {
          br i1 %c, label %a, label %b
          a: %q = getelementptr i8, ptr %p, i64 1  call void @own(ptr %q, i1 false)  ret void
          b: store i8 0, ptr %p  ret void }",
    );
}

#[test]
fn an_atomic_store_in_a_callee_stands_against_initializes() {
    holds(
        "define void @publishes(ptr %p) { store atomic i8 0, ptr %p monotonic, align 1  ret void }
        ; @f:arg0 !initializes
        define void @f(ptr %p) { call void @publishes(ptr %p)  store i8 1, ptr %p  ret void }",
    );
}
