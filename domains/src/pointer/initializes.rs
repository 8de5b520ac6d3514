//! `initializes`: bytes behind an argument that are written before anything reads them through it, on every
//! path to a return.
//!
//! This is a backward analysis. A plain store or a callee's own promise adds bytes, a read takes them away,
//! and a use that is not understood takes all. A back edge and an exit by unwinding initialize nothing, and
//! neither does a call that closes a cycle of calls.

use super::{
    ArgumentAccess, Capturing, Next, Pointers, Use, access_at, captures_at, for_each_use, is_pointer,
    receiver,
};
use crate::function::{MemoryEffects, NoUnwind};
use crate::values::{Live, Liveness};
use optimist_framework::{Attribute, Cx, Lattice};
use optimist_ir::*;
use smallvec::SmallVec;

/// A set with more spans than this keeps only its first ones.
const SPANS: usize = 32;

/// A set of byte offsets, as sorted spans that do not touch. The set of all offsets is best.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spans(SmallVec<[(i64, i64); 2]>);

impl Spans {
    /// The start and the end of each span.
    pub fn spans(&self) -> &[(i64, i64)] {
        &self.0
    }

    fn add(&mut self, (start, end): (i64, i64)) {
        let touching =
            self.0.partition_point(|span| span.1 < start)..self.0.partition_point(|span| span.0 <= end);
        let merged = self
            .0
            .drain(touching.clone())
            .fold((start, end), |all, span| (all.0.min(span.0), all.1.max(span.1)));
        self.0.insert(touching.start, merged);
        self.0.truncate(SPANS);
    }

    fn remove(&mut self, (start, end): (i64, i64)) {
        *self = self.meet(&Spans([(i64::MIN, start), (end, i64::MAX)].into()));
        self.0.truncate(SPANS);
    }
}

impl Lattice for Spans {
    fn best() -> Self {
        Spans([(i64::MIN, i64::MAX)][..].into())
    }
    fn worst() -> Self {
        Spans::default()
    }
    fn is_best(&self) -> bool {
        self.0[..] == [(i64::MIN, i64::MAX)]
    }
    fn is_worst(&self) -> bool {
        self.0.is_empty()
    }
    fn meet(&self, other: &Self) -> Self {
        let overlaps = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a.0.max(b.0), a.1.min(b.1))));
        Spans(overlaps.filter(|span| span.0 < span.1).collect())
    }
}

/// What one instruction does to the bytes. Of several, the greatest counts as happening first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Write(i64, i64),
    Read(i64, i64),
    Clobber,
}

/// The bytes behind an argument that are written before they are read.
pub struct Initializes;

fn at_call(
    cx: &mut Cx<'_, Initializes>,
    live: &Live,
    call: &Call<'_>,
    index: usize,
    offset: Option<i64>,
    mut add: impl FnMut(Event),
) {
    let module = cx.program();
    if captures_at(cx, call, index).intersects(Captures::PROVENANCE) || call.is_volatile() {
        return add(Event::Clobber);
    }
    let span = |start: i64, end: i64| {
        Some((offset?.checked_add(start)?, offset?.checked_add(end)?)).filter(|span| span.0 < span.1)
    };
    if matches!(call.intrinsic(), Some(Intrinsic::Copy | Intrinsic::Fill)) {
        return match (index, call.arguments()[2].signed().and_then(|length| span(0, length))) {
            (0, span) => span.into_iter().for_each(|(start, end)| add(Event::Write(start, end))),
            (_, span) => add(span.map_or(Event::Clobber, |(start, end)| Event::Read(start, end))),
        };
    }
    let reads = access_at(cx, live, call, index).contains(ModRef::READ);
    let components = module.call_graph().components();
    let is_earlier =
        |parameter: &Argument| components.precedes(parameter.function.index(), call.site.function.index());
    let written = match receiver(call, index).filter(is_earlier) {
        Some(parameter) => cx.get::<Initializes>(parameter),
        None => Spans(
            call.parameter(index).iter().flat_map(|stated| &stated.initializes).copied().take(1).collect(),
        ),
    };
    // The promise is void if the callee unwinds, and an invoke goes on from there.
    let may_be_void = module[call.site].op == Op::Invoke
        && !call.has(Flags::NOUNWIND)
        && !call.callee().is_some_and(|callee| cx.get::<NoUnwind>(callee));
    if written.0.is_empty() {
        return if reads {
            add(Event::Clobber)
        };
    }
    let mut kept = Spans::default();
    if !may_be_void && !call.parameter_has(index, Flags::COPIED) {
        written
            .0
            .iter()
            .filter_map(
                |&(start, end)| {
                    if written.is_best() { offset.map(|_| (start, end)) } else { span(start, end) }
                },
            )
            .for_each(|span| kept.add(span));
    }
    kept.0.iter().for_each(|&(start, end)| add(Event::Write(start, end)));
    if reads {
        // It may read whatever it does not write first.
        let mut rest = Spans::best();
        kept.0
            .iter()
            .for_each(|&span| rest = rest.meet(&Spans([(i64::MIN, span.0), (span.1, i64::MAX)].into())));
        rest.0.iter().for_each(|&(start, end)| add(Event::Read(start, end)));
    }
}

/// What each instruction does, by instruction.
fn events(cx: &mut Cx<'_, Initializes>, argument: Argument, live: &Live) -> Vec<(InstId, Event)> {
    let (module, mut events) = (cx.program(), Vec::new());
    let pointers = module.digest::<Pointers>(argument.function);
    // Nothing matters after a clobber in the entry block.
    let mut end = InstId(u32::MAX);
    for_each_use(module, argument.function, live, Value::Argument(argument.index), |site, pointer, used| {
        if site.inst > end {
            return Next::Continue;
        }
        let offset = pointers.trace(module, pointer).in_argument().map(|(_, offset)| offset);
        let mut add = |event| {
            if event == Event::Clobber && module[site].block == BlockId::ENTRY {
                end = site.inst;
            }
            events.push((site.inst, event));
        };
        match used {
            Use::Access(access, kind) => match offset
                .zip(access.bytes())
                .map(|(start, bytes)| (start, start + bytes as i64))
            {
                _ if !access.is_simple() => add(Event::Clobber),
                Some((start, end)) if start < end && kind == ModRef::WRITE => add(Event::Write(start, end)),
                _ if kind == ModRef::WRITE => {}
                span => add(span.map_or(Event::Clobber, |(start, end)| Event::Read(start, end))),
            },
            Use::Argument(call, index) => {
                at_call(cx, live, &call, index, offset, add);
                if captures_at(cx, &call, index).intersects(Captures::RETURNED) {
                    return Next::Follow;
                }
            }
            Use::Compared(..) | Use::Returned | Use::Address => {}
            Use::Called | Use::Stored(_) | Use::Escapes => add(Event::Clobber),
        }
        Next::Continue
    });
    events.retain(|event| event.0 <= end);
    events.sort_unstable_by_key(|&(inst, event)| (inst, std::cmp::Reverse(event)));
    events
}

impl Attribute for Initializes {
    type Program = Module;
    type Key = Argument;
    type State = Spans;
    const NAME: &'static str = "initializes";

    fn reads(reads: &mut Reads<'_>) {
        reads
            .add::<Liveness>()
            .alongside::<Capturing>()
            .alongside::<ArgumentAccess>()
            .alongside::<MemoryEffects>()
            .alongside::<NoUnwind>();
    }

    fn known(module: &Module, argument: Argument) -> Option<Spans> {
        let stated = module.port_attributes(argument.into());
        let is_closed = stated.has(Flags::INITIALIZES | Flags::COPIED | Flags::READONLY | Flags::READNONE);
        (is_closed || !module[argument.function].is_exact() || !is_pointer(module, argument))
            .then(|| Spans(stated.initializes[..].into()))
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Spans {
        if !cx.get::<ArgumentAccess>(argument).contains(ModRef::WRITE) {
            return cx.give_up("is never written", None);
        }
        let (body, live) = (&cx.program()[argument.function].body, cx.peek::<Liveness>(argument.function));
        let events = events(cx, argument, &live);
        let mut from = Vec::new();
        if events.iter().any(|(_, event)| matches!(event, Event::Write(..))) {
            from.resize(body.blocks().len(), Spans::default());
            for &block in body.cfg().order().iter().rev() {
                let later = || live.successors(body, block).map(|next| &from[next.index()]);
                let mut spans = Spans::default();
                if later().all(|next| !next.0.is_empty()) {
                    spans = later().cloned().reduce(|all, next| all.meet(&next)).unwrap_or_default();
                }
                let [first, end] = [body.span(block).start, body.span(block).end]
                    .map(|inst| events.partition_point(|event| event.0.0 < inst));
                for &(_, event) in events[first..end].iter().rev() {
                    match event {
                        Event::Write(start, end) => spans.add((start, end)),
                        Event::Read(start, end) => spans.remove((start, end)),
                        Event::Clobber => spans.0.clear(),
                    }
                }
                from[block.index()] = spans;
            }
        }
        cx.acquit();
        cx.lower(
            &from.into_iter().next().unwrap_or_default(),
            "is not sure to be written any further before it is read",
            None,
        );
        Spans::best()
    }
}

impl Fact for Initializes {
    const ABOUT: &'static str = "the bytes behind an argument that are written before they are read";

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }

    fn show(_: &dyn Names, _: Argument, spans: &Spans) -> serde_json::Value {
        spans.0.iter().map(|(start, end)| format!("({start}, {end})")).collect::<Vec<_>>().join(", ").into()
    }

    fn annotate(module: &Module, argument: Argument, spans: &Spans, plan: &mut Plan) {
        if !module.port_attributes(argument.into()).has(Flags::INITIALIZES) && !spans.is_best() {
            plan.annotate(Target::Port(argument.into()), Annotation::Initializes(spans.0.to_vec()));
        }
    }
}
