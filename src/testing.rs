//! A kit for testing a domain on IR in a string.
//!
//! ```
//! use optimist::framework::{Attribute, Cx};
//! use optimist::ir::*;
//! use optimist::testing::Case;
//!
//! struct Leaf;
//! impl Attribute for Leaf {
//!     type Program = Module;
//!     type Key = FunctionId;
//!     type State = bool;
//!     const NAME: &'static str = "leaf";
//!
//!     fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
//!         cx.program().calls(function).next().is_none()
//!     }
//! }
//! impl Fact for Leaf {
//!     const ABOUT: &'static str = "the body has no call";
//! }
//!
//! let ir = "define void @f() { ret void }
//!           define void @g() { call void @f()  ret void }";
//! Case::new(Domain::new("mine").fact::<Leaf>(), ir).expect("@f leaf");
//! ```

use crate::ir::Domain;
use crate::{FactFilter, Finding, LlvmModule, Optimist, Options, Report};
use std::fmt::Display;

/// One domain on one module. Every method panics with a message if something is wrong.
pub struct Case {
    optimist: Optimist,
    ir: String,
    options: Options,
}

#[track_caller]
fn or_fail<T>(result: Result<T, impl Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

impl Case {
    /// Reads `ir` and [audits](Optimist::audit) the domain's attributes on it: the lattice laws, monotonicity
    /// and the certificate.
    #[track_caller]
    pub fn new(domain: Domain, ir: &str) -> Self {
        let options = Options { domains: Some(vec![domain.name().to_owned()]), ..Options::default() };
        let built_in = Optimist::default();
        let first_new = built_in.registry().kinds().len();
        let case = Case { optimist: built_in.with(domain), ir: ir.to_owned(), options };
        let (module, all) = (&mut case.module(), &FactFilter::default());
        or_fail(case.optimist.audit_kinds(module, all, &case.options, |kind| kind.index() >= first_new));
        case
    }

    /// All of the domain's facts.
    #[track_caller]
    pub fn facts(&self) -> Vec<Finding> {
        or_fail(self.optimist.facts(&mut self.module(), &FactFilter::default(), &self.options))
    }

    /// Requires the domain's facts to be just these, written as `optimist facts` prints them. Indentation
    /// and empty lines do not count.
    #[track_caller]
    pub fn expect(&self, facts: &str) -> &Self {
        compare(&self.facts(), facts);
        self
    }

    /// As [`Case::expect`], for one attribute of any domain. It tests what the domain [feeds](Domain::feed).
    #[track_caller]
    pub fn expect_of(&self, attribute: &str, facts: &str) -> &Self {
        let filter = FactFilter { attributes: vec![attribute.to_owned()], ..FactFilter::default() };
        compare(&or_fail(self.optimist.facts(&mut self.module(), &filter, &Options::default())), facts);
        self
    }

    /// The module after the domain's edits, as text. It has passed LLVM's verifier.
    #[track_caller]
    pub fn optimized(&self) -> String {
        String::from_utf8_lossy(&self.optimize(&self.options).0.to_text()).into_owned()
    }

    /// The module with run-time checks in place of the domain's edits, as text. Run it to test the facts.
    #[track_caller]
    pub fn with_checks(&self) -> String {
        let options = Options { check: true, ..self.options.clone() };
        String::from_utf8_lossy(&self.optimize(&options).0.to_text()).into_owned()
    }

    /// The domain's remarks, each as `location: text`.
    #[track_caller]
    pub fn remarks(&self) -> Vec<String> {
        self.optimize(&self.options)
            .1
            .remarks
            .iter()
            .map(|remark| format!("{}: {}", remark.location, remark.text))
            .collect()
    }

    /// What `optimist why` prints.
    #[track_caller]
    pub fn why(&self, attribute: &str, position: &str) -> String {
        or_fail(self.optimist.why(&mut self.module(), attribute, position, &self.options)).to_string()
    }

    #[track_caller]
    fn module(&self) -> LlvmModule {
        or_fail(LlvmModule::parse(&*self.ir, "test.ll"))
    }

    #[track_caller]
    fn optimize(&self, options: &Options) -> (LlvmModule, Report) {
        let mut module = self.module();
        let report = or_fail(self.optimist.optimize(&mut module, options));
        or_fail(module.verify().map_err(|error| format!("the edits made invalid IR: {error}")));
        (module, report)
    }
}

#[track_caller]
fn compare(findings: &[Finding], expected: &str) {
    let lines = expected.lines().map(str::trim).filter(|line| !line.is_empty());
    let (expected, found) =
        (lines.flat_map(|line| [line, "\n"]).collect::<String>(), Finding::table(findings));
    assert!(found == expected, "the facts differ.\nexpected:\n{expected}found:\n{found}");
}
