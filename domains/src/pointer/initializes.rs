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
use rustc_hash::FxHashMap;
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

/// Writes count only within this many blocks of the entry.
const DEPTH: usize = 128;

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

/// What each instruction does, by instruction, if any writes.
fn events(cx: &mut Cx<'_, Initializes>, argument: Argument, live: &Live) -> SmallVec<[(InstId, Event); 32]> {
    let (module, mut events) = (cx.program(), SmallVec::<[_; 32]>::new());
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
                let captures = captures_at(cx, &call, index);
                match captures.intersects(Captures::PROVENANCE) || call.is_volatile() {
                    true => add(Event::Clobber),
                    false => at_call(cx, live, &call, index, offset, add),
                }
                if captures.intersects(Captures::RETURNED) {
                    return Next::Follow;
                }
            }
            Use::Compared(..) | Use::Returned | Use::Address => {}
            Use::Called | Use::Stored(_) | Use::Escapes => add(Event::Clobber),
        }
        Next::Continue
    });
    events.retain(|event| event.0 <= end);
    if !events.iter().any(|(_, event)| matches!(event, Event::Write(..))) {
        events.clear();
    }
    events.sort_unstable_by_key(|&(inst, event)| (inst, std::cmp::Reverse(event)));
    events
}

/// A walk from the entry, which leaves a block as soon as one way on from it writes nothing.
struct Walk<'a> {
    body: &'a Body,
    live: &'a Live,
    events: &'a [(InstId, Event)],
    /// The highest rank of a block that writes.
    last: Option<usize>,
    /// What is found from the blocks that have several predecessors.
    blocks: FxHashMap<BlockId, Spans>,
}

impl Walk<'_> {
    /// What is written before it is read, from a block on. Nothing counts beyond a back edge.
    fn from(&mut self, block: BlockId, depth: usize) -> Spans {
        if let Some(spans) = self.blocks.get(&block) {
            return spans.clone();
        }
        let (body, live, events) = (self.body, self.live, self.events);
        let [first, end] = [body.span(block).start, body.span(block).end]
            .map(|inst| events.partition_point(|event| event.0.0 < inst));
        let goes_on = depth > 0 && events[first..end].iter().all(|event| event.1 != Event::Clobber);
        let mut common = None::<Spans>;
        for next in live.successors(body, block).filter(|_| goes_on) {
            let rank = body.cfg().rank(next);
            let is_forward = rank > body.cfg().rank(block) && rank <= self.last;
            let later = if is_forward { self.from(next, depth - 1) } else { Spans::default() };
            let all = common.map(|all| all.meet(&later)).unwrap_or(later);
            common = Some(all);
            if common.as_ref().is_some_and(|all| all.0.is_empty()) {
                break;
            }
        }
        let mut spans = common.unwrap_or_default();
        for &(_, event) in events[first..end].iter().rev() {
            match event {
                Event::Write(start, end) => spans.add((start, end)),
                Event::Read(start, end) => spans.remove((start, end)),
                Event::Clobber => spans.0.clear(),
            }
        }
        if body.predecessors(block).len() > 1 {
            self.blocks.insert(block, spans.clone());
        }
        spans
    }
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
        let mut spans = Spans::default();
        if !events.is_empty() {
            let writes = events.iter().filter(|(_, event)| matches!(event, Event::Write(..)));
            let last = writes.filter_map(|&(inst, _)| body.cfg().rank(body[inst].block)).max();
            let mut walk = Walk { body, live: &live, events: &events, last, blocks: FxHashMap::default() };
            spans = walk.from(BlockId::ENTRY, DEPTH);
        }
        cx.acquit();
        cx.lower(&spans, "is not sure to be written any further before it is read", None);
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
