//! An immutable snapshot of an LLVM module, and edits to it as data.
//!
//! Data goes one way: module, [snapshot](Module), [digests](Digest), [facts](Fact), [edits](Edit), module.
//! The snapshot holds no pointer into LLVM, so any number of threads may read it. What it does not model
//! appears as [`Op::Unknown`] or [`Value::Opaque`], which may do or be anything.

mod assembly;
mod attributes;
mod body;
mod build;
mod call;
mod call_graph;
mod cfg;
mod check;
mod digest;
mod domain;
mod edit;
mod effects;
mod function;
mod global;
mod inst;
mod module;
mod position;
mod remark;
mod store;
mod value;
mod variant;
mod warm;

pub use assembly::Assembly;
pub use attributes::{Align, Attributes, Flags, Range, Signature};
pub use body::{Body, BodyParts, Gep, Use};
pub use build::{Build, New};
pub use call::{Call, CallInfo, Callee};
pub use call_graph::{CallGraph, Caller};
pub use cfg::{BlockStart, Cfg, Dominators, FlowEdge};
pub use check::{Check, Claim, Moment, Property, Subject};
pub use digest::{Digest, Summary};
pub use domain::{Domain, Fact, FactKind, Names, Points, Rewriter, Stage};
pub use edit::{Annotation, Conflict, Conflicts, Edit, Operand, Plan, Rewrite, Step, Target};
pub use effects::{Captures, Location, Memory, ModRef};
pub use function::{Callback, Convention, Function, Intrinsic, Linkage};
pub use global::{Content, Global, Piece};
pub use inst::{Access, BinaryOp, CastOp, FloatOp, Inst, InstFlags, Op, Ordering, Predicate};
pub use module::{Arch, Header, Module};
pub use position::{Argument, BlockId, FunctionId, GlobalId, InstId, Located, Port, Position, Site};
pub use remark::{Remark, RemarkKind};
pub use store::{Store, Stored};
pub use value::{FloatKind, Type, Value};
pub use variant::{Home, Variant, Version};

/// A solver over a snapshot.
pub type Solver<'m> = optimist_framework::Solver<'m, Module>;
/// The solved attributes of a snapshot.
pub type Solution<'m> = optimist_framework::Solution<'m, Module>;
/// What [`optimist_framework::Attribute::reads`] is given.
pub type Reads<'a> = optimist_framework::Reads<'a, Module>;
