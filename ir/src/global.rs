//! Global variables and their initializers.

use crate::{Align, FloatKind, Linkage, Stored, Type, Value};

/// A global variable.
#[derive(Debug)]
pub struct Global {
    /// Its name, without the `@`.
    pub name: String,
    /// How far its definition can be trusted.
    pub linkage: Linkage,
    /// Its address space.
    pub space: u16,
    /// The size of its type in bytes, or zero if that has none.
    pub size: u64,
    /// The alignment that its address is sure to have.
    pub align: Align,
    /// Whether it is marked `constant`.
    pub is_constant: bool,
    /// Whether each thread has its own.
    pub is_thread_local: bool,
    /// Whether it is placed in a named section.
    pub has_section: bool,
    /// Whether it is sure to start with [`Global::initializer`].
    pub is_definitive: bool,
    /// Whether it may be used in ways that no body shows: from outside, by an initializer, and so on.
    pub has_hidden_uses: bool,
    /// The scalars and arrays that it is initialized with, by rising offset.
    pub initializer: Stored<[Piece]>,
}

/// Part of an initializer.
#[derive(Debug, PartialEq, Eq)]
pub struct Piece {
    /// Where it starts, in bytes.
    pub offset: u64,
    /// How many bytes it covers.
    pub size: u64,
    /// What they hold.
    pub content: Content,
}

/// What part of an initializer holds.
#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    /// One constant.
    Value(Value),
    /// Zeros.
    Zero,
    /// Integers or floating-point numbers, as a little-endian target stores them.
    Bytes(Stored<[u8]>),
}

impl Global {
    /// The value of type `ty` that the initializer has at `offset`, if one piece holds it whole.
    pub fn initial_value(&self, offset: u64, ty: Type) -> Option<Value> {
        let piece =
            self.initializer[..self.initializer.partition_point(|piece| piece.offset <= offset)].last()?;
        let within = offset - piece.offset;
        let bytes = |count: u64| {
            let mut word = [0; 8];
            within.checked_add(count).filter(|&end| end <= piece.size)?;
            if let Content::Bytes(data) = &piece.content {
                word[..count as usize].copy_from_slice(&data[within as usize..][..count as usize]);
            }
            Some(u64::from_le_bytes(word))
        };
        match (&piece.content, ty) {
            (&Content::Value(value), _) => {
                let is_whole = match value {
                    Value::Int { bits, .. } => ty == Type::Int(bits),
                    Value::Float { kind, .. } => ty == Type::Float(kind),
                    Value::Null(space) | Value::Global { space, .. } => ty == Type::Pointer(space),
                    Value::Function(_) => ty == Type::Pointer(0),
                    _ => false,
                };
                (is_whole && within == 0).then_some(value)
            }
            (_, Type::Int(bits)) if bits % 8 == 0 => {
                Some(Value::int(bits, bytes(u64::from(bits / 8))? as i64))
            }
            (_, Type::Float(kind @ FloatKind::Single)) => Some(Value::Float { kind, bits: bytes(4)? }),
            (_, Type::Float(kind @ FloatKind::Double)) => Some(Value::Float { kind, bits: bytes(8)? }),
            (Content::Zero, Type::Pointer(0)) => bytes(8).map(|_| Value::Null(0)),
            _ => None,
        }
    }
}
