// Plain records that carry IR to the Rust side. src/read/raw.rs mirrors them.
#pragma once

#include "llvm-c/Core.h"
#include <cstddef>
#include <cstdint>

enum class TypeKind : uint16_t { Void, Int, Pointer, Single, Double, Float, Data, Other };

struct RawType {
  TypeKind Kind;
  uint16_t Number; // Bits or address space.
};

enum class ValueKind : uint32_t { Inst, Argument, Int, Float, Function, Global, Null, Undef, Poison, Opaque };

struct RawValue {
  ValueKind Kind;
  RawType Type;
  const void *Handle;
  int64_t Number; // Index, value, encoding or offset.
};

// The low eight bits and the high three are optimist_ir::InstFlags.
enum InstFlag : uint16_t {
  NoUnsignedWrap = 1,
  NoSignedWrap = 2,
  InBounds = 4,
  MayPoison = 8,
  MustTail = 16,
  Tail = 32,
  SingleThread = 64,
  Used = 128,
  Volatile = 256,
  // A call: irregular. A getelementptr: not taken apart. A landingpad: it catches all.
  Special = 512,
  Assembly = 1024,
  HasPromises = 2048,
  EndsBlock = 4096,
  FastMath = 8192,
  NoNaN = 16384,
  NoInfinity = 32768,
};

struct RawInst {
  LLVMValueRef Handle;
  const void *Attributes; // Of a call.
  uint64_t Number;        // Bytes, argument count, predicate or index.
  RawType Type;
  LLVMOpcode Opcode;
  uint32_t Operands;
  uint32_t Labels; // Successors or incoming blocks.
  uint16_t Flags;
  uint8_t AlignLog2;
  uint8_t Ordering; // As optimist_ir::Ordering.
  bool HasSymbols;  // Whether an operand may be a function or a global.
};

struct RawRange {
  int64_t Start, End;
  uint64_t Bits; // Zero for none.
};

struct RawPromises {
  uint64_t Align, Dereferenceable, DereferenceableOrNull;
  RawRange Range;
  bool NonNull, NoUndef, Invariant;
};

template <typename T> struct RawSlice {
  const T *Data;
  size_t Size;
};

enum class RawLinkage : uint8_t { Local, Exported, Equivalent, Replaceable, Declared, Optional };

struct RawFunction {
  RawSlice<RawType> Types; // The result's, then the parameters'.
  RawSlice<RawInst> Insts;
  RawSlice<RawValue> Operands;
  RawSlice<uint32_t> Labels;
  RawSlice<RawPromises> Promises;
  // For each callback: the callee, whether varargs follow, the payload's length, and the payload.
  RawSlice<int64_t> Callbacks;
  RawSlice<char> Intrinsic;
  const void *Attributes;
  uint32_t Blocks, Edges, Calls;
  uint32_t Space;
  RawLinkage Linkage;
  bool Variadic, HiddenUses, HiddenCode;
};

struct RawPiece {
  uint64_t Offset, Size;
  const char *Bytes;
  RawValue Value;
  bool Zero;
};

struct RawGlobal {
  RawSlice<RawPiece> Pieces;
  uint64_t Size, Align;
  uint32_t Space;
  RawLinkage Linkage;
  bool Constant, ThreadLocal, Section, Definitive, HiddenUses;
};
