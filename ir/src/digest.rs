//! Scans of the snapshot that are made once, on first use, and shared by all rules.
//!
//! They read no attribute, so they are the same whoever asks first. One may use another, but none may
//! use itself or start parallel work.

use crate::{FunctionId, Module};
use std::any::{Any, TypeId};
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

/// One value per type, in a list that only grows and that readers do not lock.
#[derive(Debug, Default)]
pub(crate) struct TypeMap(OnceLock<Box<Link>>);

type Link = (TypeId, Box<dyn Any + Send + Sync>, TypeMap);

impl TypeMap {
    /// `make` must not use this map.
    #[inline]
    pub fn get_or_insert<T: Send + Sync + 'static>(&self, make: impl Fn() -> T) -> &T {
        let mut link = self;
        loop {
            let (id, value, next) =
                &**link.0.get_or_init(|| Box::new((TypeId::of::<T>(), Box::new(make()), TypeMap::default())));
            if *id == TypeId::of::<T>()
                && let Some(value) = value.downcast_ref()
            {
                return value;
            }
            link = next;
        }
    }
}
