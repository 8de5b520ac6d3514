//! A callee's stores to the stack merge, unless that would make many loaded values live at once.

use super::ptx;

/// How many vector loads and vector stores a callee gets that stores four sums, each of the floats at
/// `indices(lane)`. Each store stands right after its sum, or all stand at the end. The kernel
/// passes `to`, which is `%slot` or `%out`.
fn vectors(indices: impl Fn(usize) -> Vec<usize>, stores_last: bool, to: &str) -> (usize, usize) {
    let (mut body, mut end) = (String::new(), String::new());
    for lane in 0..4 {
        let mut sum = "1.0".to_owned();
        for index in indices(lane) {
            body += &format!(
                "%p{index} = getelementptr float, ptr %from, i64 {index}
                 %v{index} = load float, ptr %p{index}, align 4
                 %s{index} = fadd float {sum}, %v{index}\n"
            );
            sum = format!("%s{index}");
        }
        *(if stores_last { &mut end } else { &mut body }) += &format!(
            "%q{lane} = getelementptr float, ptr %to, i64 {lane}
             store float {sum}, ptr %q{lane}, align {}\n",
            [16, 4, 8, 4][lane]
        );
    }
    let code = ptx(&format!(
        "define internal void @sums(ptr noalias %to, ptr noalias %from) noinline #0 {{ {body} {end} ret void }}
         define ptx_kernel void @k(ptr align 16 %out, ptr align 16 %from) #0 {{
           %slot = alloca [4 x float], align 16
           call void @sums(ptr {to}, ptr %from)
           ret void
         }}"
    ));
    (
        code.matches("ld.global.v").count(),
        code.matches("st.local.v").count() + code.matches("st.global.v").count(),
    )
}

fn row(lane: usize) -> Vec<usize> {
    (4 * lane..4 * lane + 4).collect()
}

#[test]
fn stores_between_the_rows_of_a_matrix_stay_apart() {
    assert_eq!(vectors(row, false, "%slot"), (4, 0));
}

#[test]
fn stores_that_already_follow_all_loads_merge() {
    assert_eq!(vectors(row, true, "%slot"), (4, 1));
}

#[test]
fn loads_that_merge_into_earlier_ones_do_not_count() {
    assert_eq!(vectors(|lane| (0..4).map(|row| 4 * row + lane).collect(), false, "%slot"), (4, 1));
}

#[test]
fn a_store_passes_up_to_eight_registers_of_loads() {
    let scattered =
        |counts: [usize; 4]| move |lane: usize| (0..counts[lane]).map(|k| 64 * lane + 8 * k).collect();
    assert_eq!(vectors(scattered([3, 3, 3, 2]), false, "%slot"), (0, 1));
    assert_eq!(vectors(scattered([3, 3, 3, 3]), false, "%slot"), (0, 0));
}

#[test]
fn stores_to_global_memory_always_merge() {
    assert_eq!(vectors(row, false, "%out"), (4, 1));
}
