//! `optimist converge`

use crate::support::folder::{Folder, assert_has};
use crate::support::*;
use crate::threads::random_module;
use crate::why::ODD_NAME;
use serde_json::Value as Json;

/// A value that is passed down a hundred calls and back, and so needs many rounds.
fn chain() -> String {
    let link = |n: usize| {
        format!("define internal i32 @f{n}(i32 %x) {{ %y = call i32 @f{}(i32 %x)  ret i32 %y }}\n", n + 1)
    };
    (0..100).map(link).collect::<String>()
        + "define internal i32 @f100(i32 %x) { ret i32 %x }
           define i32 @main() { %y = call i32 @f0(i32 7)  ret i32 %y }"
}

fn reports(folder: &Folder, arguments: &str) -> Json {
    serde_json::from_str(&folder.run(&format!("optimist converge --json {arguments}"))).unwrap()
}

fn sum(rows: &Json, column: &str) -> u64 {
    rows.as_array().unwrap().iter().map(|row| row[column].as_u64().unwrap()).sum()
}

#[test]
fn kinds_and_steps_add_up_and_threads_do_the_same_work() {
    let folder = Folder::new();
    folder.write("a.ll", random_module(600)).write("b.ll", chain());
    let reports = reports(&folder, "a.ll b.ll --compare-threads 1,3");
    assert_eq!([&reports[0]["module"], &reports[1]["module"]], ["a.ll", "b.ll"]);
    for report in reports.as_array().unwrap() {
        for column in ["nodes", "updates", "changes", "widenings", "cut"] {
            assert_eq!(sum(&report["kinds"], column), report["total"][column], "{column}");
            assert_eq!(sum(&report["steps"], column), report["total"][column], "{column}");
        }
        let [one, three, worklist, rounds] = [0, 1, 2, 3].map(|row| &report["schedules"][row]);
        assert_eq!([&one["updates"], &three["updates"]], [&report["total"]["updates"]; 2]);
        assert_eq!([&worklist["schedule"], &rounds["schedule"]], ["worklist", "rounds"]);
        assert_eq!([&three["threads"], &three["facts_lost"]], [3, 0]);
        assert!(report["hottest"][0]["updates"].as_u64() >= report["hottest"][9]["updates"].as_u64());
    }
}

#[test]
fn a_cap_loses_facts_and_enough_rounds_lose_none() {
    let folder = Folder::new();
    folder.write("chain.ll", chain());
    let capped = &reports(&folder, "chain.ll --cap 2")[0];
    assert!(capped["total"]["longest_chain"].as_u64().unwrap() >= 100);
    assert!(
        capped["lost"].as_array().unwrap().iter().any(|lost| lost["position"] == "@main:return"),
        "{capped}"
    );
    assert_eq!(reports(&folder, "chain.ll --cap 10000")[0]["lost"], serde_json::json!([]));
}

#[test]
fn a_spent_budget_shows_what_it_cut() {
    let report = &reports(Folder::new().write("large.ll", random_module(600)), "large.ll --budget 2000")[0];
    assert_eq!(report["stop"], "budget");
    assert!(sum(&report["kinds"], "cut") > 0);
}

#[test]
fn the_tables_have_every_part_and_only_a_terminal_gets_progress() {
    let output = attempt(&mut optimist(["converge", "-"]), chain());
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        &[
            "By attribute",
            "nounwind",
            "By step",
            "Most updated",
            "Schedules",
            "worklist",
            "A cap of 32 rounds",
        ],
    );
    assert_eq!(output.stderr, b"");
    let folder = Folder::new();
    let seen = folder
        .write("chain.ll", chain())
        .run("TERM=xterm script -qec 'stty cols 80; optimist converge chain.ll' /dev/null");
    assert_has(&seen, &["0/1 ", "chain.ll: ", "By attribute"]);
}

/// Opens a page in Chromium, where no host name resolves. Returns the document and the console's messages.
fn open(folder: &Folder, page: &str) -> (String, Vec<String>) {
    let document = folder.run(&format!(
        "sandbox=; [ $(id -u) != 0 ] || sandbox=--no-sandbox
         timeout 120 chromium --headless $sandbox --disable-gpu --disable-quic --no-first-run --disable-sync \
           --disable-background-networking --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' \
           --user-data-dir=\"$PWD/profile\" --enable-logging=stderr --dump-dom \"file://$PWD/{page}\" 2>log"
    ));
    (
        document,
        folder.read("log").lines().filter(|line| line.contains(":CONSOLE")).map(str::to_owned).collect(),
    )
}

#[test]
fn the_page_for_sqlite_opens_in_chromium_with_no_network_and_no_error() {
    let folder = Folder::new();
    let sqlite =
        run(std::process::Command::new(repository("benches/tools/corpus")).args(["--only", "sqlite"]), "");
    let (spelled, _) = ODD_NAME;
    folder.write("<i>.ll", format!(r#"define void @"{spelled}"() {{ ret void }}"#));
    let mut command = optimist(["converge", sqlite.trim(), "<i>.ll", "--json", "--html", "report.html"]);
    let reports: Json = serde_json::from_str(&run(command.current_dir(folder.path("")), "")).unwrap();

    let (document, console) = open(&folder, "report.html");
    assert_eq!(console, [""; 0]);
    let updates = format!("<dd>{}</dd>", reports[0]["total"]["updates"]);
    assert_has(&document, &["sqlite.bc</h2>", &updates, "<svg", "<polyline", "<table>", "&lt;i&gt;.ll</h2>"]);
    assert_has(&document, &["&lt;/td&gt;&lt;b id=x&gt;"]);
    for outside in ["<b id", "<i>", "<script", " src=", "url(", "@import", "href=\"http"] {
        assert!(!document.contains(outside), "the page has {outside}");
    }

    // The check of the console can fail.
    folder.write("broken.html", "<svg width='wide'></svg>");
    assert_eq!(open(&folder, "broken.html").1.len(), 1);
}
