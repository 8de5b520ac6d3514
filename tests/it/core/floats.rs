//! `nofpclass`.

use super::holds;

/// Requires just these classes to be ruled out for `%v`, which `code` computes from unknown operands.
#[track_caller]
fn rules_out(code: &str, classes: &str) {
    let claim = if classes.is_empty() { "!nofpclass".to_owned() } else { format!("nofpclass({classes})") };
    let parameters = "i1 %c, i32 %n, double %x, float %y";
    holds(&format!("; @f:return {claim}\ndefine double @f({parameters}) {{ {code}  ret double %v }}"));
}

#[test]
fn a_constant_is_in_one_class() {
    rules_out("%v = select i1 %c, double 1.0, double -0.0", "nan inf pzero sub nnorm");
    rules_out(
        "%v = select i1 %c, double 0x7FF0000000000000, double 0x8000000000000001",
        "nan ninf zero psub norm",
    );
    rules_out("%v = select i1 %c, double 0x7FF8000000000000, double 0.0", "inf nzero sub norm");
    rules_out("%v = select i1 %c, double 1.0, double undef", "");
}

#[test]
fn an_integer_converts_to_a_normal_number_unless_it_is_too_large() {
    rules_out("%v = sitofp i32 %n to double", "nan inf nzero sub");
    rules_out("%v = uitofp nneg i32 %n to double", "nan inf nzero sub nnorm");
    rules_out("%h = uitofp i32 %n to half  %v = fpext half %h to double", "nan ninf nzero sub nnorm");
}

#[test]
fn signs_follow_the_operations() {
    rules_out("%v = call double @llvm.fabs(double %x)", "ninf nzero nsub nnorm");
    rules_out("%a = call double @llvm.fabs(double %x)  %v = fneg double %a", "pinf pzero psub pnorm");
    rules_out("%v = call double @llvm.sqrt(double %x)", "ninf nsub nnorm");
    rules_out("%v = call double @llvm.floor(double %x)", "sub");
}

#[test]
fn arithmetic_may_overflow_underflow_and_fail() {
    let on_naturals = |operation: &str, classes| {
        rules_out(&format!("%a = uitofp i32 %n to double  %v = {operation} double %a, %a"), classes);
    };
    on_naturals("fmul", "nan ninf nzero nsub nnorm");
    on_naturals("fsub", "nan");
    on_naturals("fdiv", "ninf nzero nsub nnorm");
    on_naturals("frem", "");
    on_naturals("fmul nsz", "");
    rules_out("%v = fmul double %x, %x", "");
    rules_out("%v = fadd nnan ninf double %x, %x", "nan inf");
    rules_out(
        "%a = select i1 %c, double 1.0e-300, double 1.0e300  %b = fptrunc double %a to float  %v = fpext float %b to double",
        "nan ninf nzero nsub nnorm",
    );
}

#[test]
fn classes_cross_calls_and_cycles() {
    holds(
        "; @same:arg0 nofpclass(nan inf zero sub nnorm); @flips:arg0 nofpclass(nan inf zero sub)
        define internal float @same(float %x) { ret float %x }
        define internal float @flips(float %x, i1 %c) {
          br i1 %c, label %a, label %b
          a: %y = fneg float %x  %v = call float @flips(float %y, i1 false)  ret float %v
          b: ret float %x }
        ; @main:return nofpclass(nan inf zero sub)
        define float @main(i1 %c) {
          %a = call float @same(float 1.0)  %b = call float @same(float 2.0)
          %v = call float @flips(float %b, i1 %c)  ret float %v }
        ; @stated:return nofpclass(nan ninf nzero nsub nnorm); @stated:arg0 nofpclass(nan); @weak:return !nofpclass
        define float @stated(float nofpclass(nan) %x) { %v = call float @llvm.fabs(float %x)  ret float %v }
        define weak float @weak() { ret float 1.0 }",
    );
}
