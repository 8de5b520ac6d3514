//! Scans of the snapshot that are made once, on first use, and shared by all rules.
//!
//! They read no attribute, so they are the same whoever asks first. One may use another, but none may
//! use itself or start parallel work.

use crate::{FunctionId, Module};
use rustc_hash::FxBuildHasher;
use std::any::{Any, TypeId};
use std::hash::BuildHasher;
use std::sync::OnceLock;

/// A scan of one function. [`Module::digest`] keeps it.
///
/// ```
/// use optimist_ir::{Digest, FunctionId, Module, Op};
///
/// struct Loads(usize);
/// impl Digest for Loads {
///     fn scan(module: &Module, function: FunctionId) -> Self {
///         Loads(module[function].body.insts().filter(|(_, inst)| matches!(inst.op, Op::Load(_))).count())
///     }
/// }
/// ```
pub trait Digest: Send + Sync + 'static {
    /// Makes the scan.
    fn scan(module: &Module, function: FunctionId) -> Self;

    /// [Loads](optimist_framework::warm) its tables into the cache, before rules run on its function.
    fn warm(&self) {}
}

/// A scan of the whole module. [`Module::summary`] keeps it.
///
/// ```
/// use optimist_ir::{FunctionId, Module, Summary};
///
/// struct Main(Option<FunctionId>);
/// impl Summary for Main {
///     fn scan(module: &Module) -> Self {
///         Main(module.function_named("main"))
///     }
/// }
/// ```
pub trait Summary: Send + Sync + 'static {
    /// Makes the scan.
    fn scan(module: &Module) -> Self;
}

/// One value per type, in lists that only grow and that readers do not lock.
#[derive(Debug, Default)]
pub(crate) struct TypeMap([Link; 32]);

#[derive(Debug, Default)]
struct Link(OnceLock<(Box<dyn Any + Send + Sync>, Box<Link>)>);

impl TypeMap {
    /// `make` must not use this map.
    #[inline]
    pub fn get_or_insert<T: Send + Sync + 'static>(&self, make: impl Fn() -> T) -> &T {
        // The compiler works out which list it is.
        let mut link = &self.0[FxBuildHasher.hash_one(TypeId::of::<T>()) as usize % self.0.len()];
        loop {
            let (value, next) = link.0.get_or_init(|| (Box::new(make()), Box::default()));
            if let Some(value) = value.downcast_ref() {
                return value;
            }
            link = next;
        }
    }
}
