//! The work grows as the module does.

use super::report;
use optimist::Report;

fn work(report: &Report) -> u64 {
    report.stages.iter().map(|stage| stage.solver.total.work()).sum()
}

/// Kernels that each copy their parameter, and pass it to the same callees by value and in a table.
fn kernels(count: usize) -> String {
    let kernel = |index| {
        format!(
            "define ptx_kernel void @k{index}(ptr byval(%table) align 16 %in, ptr noalias %data) #0 {{
               %copy = alloca %table, align 16
               %slot = alloca ptr
               call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %in, i64 256, i1 false)
               store ptr %copy, ptr %slot
               call float @through(ptr %slot)
               call float @by_value(ptr byval(%table) align 16 %copy, ptr %data)
               ret void
             }}\n"
        )
    };
    let callees = "define internal float @through(ptr %slot) #0 {
                     %p = load ptr, ptr %slot
                     %v = load float, ptr %p
                     ret float %v
                   }
                   define float @by_value(ptr byval(%table) align 16 %p, ptr %data) #0 {
                     %i = load i32, ptr %data
                     %q = getelementptr float, ptr %p, i32 %i
                     %v = load float, ptr %q
                     ret float %v
                   }";
    (0..count).map(kernel).chain([callees.to_owned()]).collect()
}

#[test]
fn ten_times_the_kernels_are_ten_times_the_work() {
    let (few, many) = (report(&kernels(200)), report(&kernels(2000)));
    assert_eq!(many.remarks.iter().filter(|remark| remark.id == "NVPTX112").count(), 2000);
    assert_eq!(few.stages.len(), many.stages.len());
    assert!(work(&many) <= 11 * work(&few), "{} and {}", work(&few), work(&many));
}

#[test]
fn a_module_without_structs_or_calls_needs_no_attribute() {
    let plain = report(
        "define ptx_kernel void @k(ptr %in, ptr %out) #0 {
           %v = load float, ptr %in
           store float %v, ptr %out
           ret void
         }",
    );
    assert_eq!(plain.edits(), 0);
    assert!(plain.stages.iter().all(|stage| stage.solver.total.nodes == 0));
}
