//! Tests of rules on a real module, for their authors.

use crate::framework::{KindId, check, panic_message};
use crate::llvm::Snapshot;
use crate::{Error, FactFilter, LlvmModule, Optimist, Options};
use std::panic::{AssertUnwindSafe, catch_unwind};

impl Optimist {
    /// Solves the selected facts, and tests the rules that ran: the lattice laws on the states that they
    /// reached, that they are monotone, and that each result stands when its rule runs once more.
    ///
    /// It cannot tell whether a rule is true of the code. Only running the code can.
    pub fn audit(
        &self,
        module: &mut LlvmModule,
        filter: &FactFilter,
        options: &Options,
    ) -> Result<(), Error> {
        self.audit_kinds(module, filter, options, |_| true)
    }

    pub(crate) fn audit_kinds(
        &self,
        module: &mut LlvmModule,
        filter: &FactFilter,
        options: &Options,
        is_audited: impl Fn(KindId) -> bool,
    ) -> Result<(), Error> {
        let (selection, workers) = (self.select(module, filter, options)?, options.workers(module)?);
        let snapshot = Snapshot::take(module, &workers);
        let (module, registry) = (snapshot.module(), &self.registry);
        let solution =
            self.solver(module, &selection.roots(module, filter)?, options.solver).solve(&workers)?;

        for kind in registry.kinds().filter(|&kind| is_audited(kind)) {
            check::laws(&solution, kind).map_err(|broken| {
                Error::Audit(format!("in the lattice of `{}`, {broken}", registry.name(kind)))
            })?;
        }
        for node in solution.nodes().filter(|node| is_audited(node.kind)) {
            let result = catch_unwind(AssertUnwindSafe(|| check::monotone(&solution, node))).map_err(|panic| {
                let (attribute, position) = (registry.name(node.kind), registry.label(module, node));
                let message = panic_message(&*panic);
                format!("the attribute `{attribute}` fails at {position} on other states that it may read: {message}")
            });
            result.and_then(|result| result.map_err(|error| error.to_string())).map_err(Error::Audit)?;
        }
        check::certify(&solution).map_err(|error| Error::Audit(error.to_string()))
    }
}
