// Plain records that carry IR to the Rust side. src/read/raw.rs mirrors them.
#pragma once

#include "llvm-c/Core.h"
#include <cstddef>
#include <cstdint>

enum class TypeKind : uint8_t { Void, Int, Pointer, Single, Double, Float, Data, Other };

struct RawType {
  TypeKind Kind;
  uint16_t Number; // Bits or address space.
};

enum class ValueKind : uint8_t { Inst, Argument, Int, Float, Function, Global, Null, Undef, Poison, Opaque };

struct RawValue {
  ValueKind Kind;
  TypeKind Type;
  uint16_t TypeNumber;
  uint32_t Index; // Of the instruction, argument, function or global.
  int64_t Number; // Value, encoding or offset.
};

// The low eight bits and the high six are optimist_ir::InstFlags.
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
  // A getelementptr: not taken apart. A landingpad: it catches all.
  Special = 512,
  BlockScope = 1024,
  Releases = 2048,
  Acquires = 4096,
  FastMath = 8192,
  NoNaN = 16384,
  NoInfinity = 32768,
};

struct RawInst {
  LLVMOpcode Opcode;
  uint32_t Number; // Bytes, predicate or index. The largest stands for any that is unknown or too large.
  uint32_t Block, Detail, FirstOperand;
  RawType Type;
  uint16_t Flags;
  uint8_t AlignLog2;
  uint8_t Ordering; // As optimist_ir::Ordering.
};

enum class CalleeKind : uint32_t { Direct, Indirect, Assembly, Irregular };

struct RawCall {
  const void *Attributes;
  uint32_t Inst, Arguments, FirstOperand, EndOperand;
  CalleeKind Kind;
};

// An operand that is a function or a global, other than a direct call's callee.
struct RawReference {
  uint32_t Inst, Operand;
};

// These three are optimist_ir::Use, BlockStart and FlowEdge.
struct RawUse {
  uint32_t Used, User;
};

struct RawBlockStart {
  uint32_t Inst, Edge;
};

struct RawEdge {
  uint32_t From, To;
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
  RawSlice<const void *> Handles;
  RawSlice<RawInst> Insts;
  RawSlice<RawValue> Operands;
  RawSlice<RawUse> Uses;
  RawSlice<RawReference> References;
  RawSlice<RawCall> Calls;
  RawSlice<RawBlockStart> Starts;
  RawSlice<RawEdge> Edges;
  RawSlice<uint32_t> Incoming;
  RawSlice<RawPromises> Promises;
  // For each callback: the callee, whether varargs follow, the payload's length, and the payload.
  RawSlice<int64_t> Callbacks;
  RawSlice<char> Intrinsic;
  const void *Attributes;
  uint32_t Space;
  RawLinkage Linkage;
  bool Variadic, Visible, HiddenCode;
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
  bool Constant, ThreadLocal, Section, Definitive, Visible;
};
