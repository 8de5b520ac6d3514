//! The memory that one reader fills with tables, and that the snapshot then owns.
//!
//! Its references claim to be `'static`, and are good until it is dropped. They end up only in the module
//! that owns it, each in a `Stored`, and in the handles of the same snapshot.

use optimist_ir::{Attributes, Store};
use rustix::mm::{Advice, madvise};
use rustix::param::page_size;
use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;

/// Tables are aligned to this.
type Word = MaybeUninit<u64>;

/// The words in a block, unless one table needs more.
const BLOCK: usize = (640 << 10) / size_of::<Word>();
/// The bytes that the system is asked to map at a time. That takes a third less time than a fault for each page.
const AHEAD: usize = 64 << 10;

pub(super) struct Arena {
    /// What is left of the block in use.
    free: Cell<&'static mut [Word]>,
    /// The addresses of that block that are mapped.
    mapped: Cell<(usize, usize)>,
    owned: RefCell<Memory>,
}

/// An arena that is no longer filled.
#[derive(Default)]
pub(super) struct Memory {
    blocks: Vec<*mut [Word]>,
    /// These alone have memory of their own to free.
    attributes: Vec<*const Attributes>,
}

// SAFETY: it owns what it points to, and does nothing but drop it.
unsafe impl Send for Memory {}
unsafe impl Sync for Memory {}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: each is listed once, and the module that refers to them is gone.
        unsafe {
            self.attributes.iter().for_each(|attributes| attributes.cast_mut().drop_in_place());
            self.blocks.iter().for_each(|&block| drop(Box::from_raw(block)));
        }
    }
}

impl Arena {
    pub fn new() -> Self {
        Arena { free: Cell::new(&mut []), mapped: Cell::default(), owned: RefCell::default() }
    }

    pub fn finish(&self) -> Memory {
        self.free.take();
        self.owned.take()
    }

    pub fn one<T>(&self, item: T) -> &'static mut T {
        &mut self.table(std::iter::once(item))[0]
    }

    pub fn attributes(&self, attributes: Attributes) -> &'static Attributes {
        let stored = &raw mut *self.one(attributes);
        self.owned.borrow_mut().attributes.push(stored);
        // SAFETY: it was just written.
        unsafe { &*stored }
    }

    #[inline]
    fn words(&self, count: usize) -> &'static mut [Word] {
        let mut free = self.free.take();
        if free.len() < count {
            free = self.new_block(count.max(BLOCK));
        }
        let (words, rest) = free.split_at_mut(count);
        if rest.as_ptr().addr() > self.mapped.get().1 {
            self.map_ahead(rest);
        }
        self.free.set(rest);
        words
    }

    #[cold]
    fn new_block(&self, count: usize) -> &'static mut [Word] {
        let block = Box::into_raw(Box::new_uninit_slice(count));
        self.owned.borrow_mut().blocks.push(block);
        self.mapped.set((block.addr(), block.addr()));
        // SAFETY: the block is new, and each part of it is handed out once.
        unsafe { &mut *block }
    }

    /// Maps the block in use up to some way into `rest`. Where that fails, the pages fault as usual.
    #[cold]
    fn map_ahead(&self, rest: &mut [Word]) {
        let (first, last) = self.mapped.get();
        let (start, end) = (last - last % page_size(), rest.as_ptr().addr() + size_of_val(rest).min(AHEAD));
        // SAFETY: this changes no byte.
        let _ = unsafe {
            madvise(rest.as_mut_ptr().with_addr(start).cast(), end - start, Advice::LinuxPopulateWrite)
        };
        self.mapped.set((first, end));
    }
}

impl Store for Arena {
    fn bytes_since<T>(&self, table: &[T]) -> usize {
        let free = self.free.take();
        let (start, end) = (table.as_ptr().addr(), free.as_ptr().addr());
        self.free.set(free);
        if (self.mapped.get().0..end).contains(&start) { end - start } else { size_of_val(table) }
    }

    #[inline]
    fn table<T>(&self, items: impl ExactSizeIterator<Item = T>) -> &'static mut [T] {
        const { assert!(align_of::<T>() <= align_of::<Word>()) };
        let (len, mut written) = (items.len(), 0);
        let start = self.words((len * size_of::<T>()).div_ceil(size_of::<Word>())).as_mut_ptr();
        // SAFETY: the words are aligned, and have room for `len` items.
        let slots = unsafe { std::slice::from_raw_parts_mut(start.cast::<MaybeUninit<T>>(), len) };
        for (slot, item) in slots.iter_mut().zip(items) {
            slot.write(item);
            written += 1;
        }
        // SAFETY: so many were written.
        unsafe { std::slice::from_raw_parts_mut(start.cast(), written) }
    }
}
