// Small containers for the reader's inner loop.
#pragma once

#include "read.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Value.h"
#include "llvm/Support/MathExtras.h"

namespace optimist {

// The top bits of this depend on all bits of the address.
inline uint64_t scramble(const void *Address) {
  return reinterpret_cast<uintptr_t>(Address) * UINT64_C(0x9E3779B97F4A7C15);
}

// Finds a value's place in a list. A DenseMap takes four times the room, as it holds each key again.
class Numbering {
public:
  llvm::SmallVector<const llvm::Value *, 0> Values;

  // Makes the values that have uses findable.
  void index() {
    const unsigned Bits = llvm::Log2_64(Values.size() | 1) + 3;
    Shift = 64 - Bits;
    Slots.assign(size_t{1} << Bits, Empty);
    const size_t Mask = Slots.size() - 1;
    for (uint32_t Number = 0, Count = Values.size(); Number < Count; Number++) {
      if (Values[Number]->use_empty())
        continue;
      size_t Slot = scramble(Values[Number]) >> Shift;
      while (Slots[Slot] != Empty)
        Slot = (Slot + 1) & Mask;
      Slots[Slot] = Number;
    }
  }

  // In a valid module, whatever is used is in the list.
  uint32_t operator[](const llvm::Value &V) const {
    for (size_t Slot = scramble(&V) >> Shift;; Slot = (Slot + 1) & (Slots.size() - 1)) {
      const uint32_t Number = Slots[Slot];
      if (Number == Empty)
        return 0;
      if (Values[Number] == &V)
        return Number;
    }
  }

private:
  static constexpr uint32_t Empty = UINT32_MAX;
  llvm::SmallVector<uint32_t, 0> Slots;
  unsigned Shift = 0;
};

// Room that is known to be enough, and so is filled without a check.
template <typename T> class Buffer {
public:
  void reset(size_t Room) {
    Items.clear();
    Items.resize_for_overwrite(Room);
    End = Items.data();
  }
  void push(const T &Item) { *End++ = Item; }
  void truncate(size_t Size) { End = Items.data() + Size; }
  uint32_t size() const { return End - Items.data(); }
  T &operator[](size_t Index) { return Items[Index]; }
  RawSlice<T> slice() const { return {Items.data(), size()}; }

private:
  llvm::SmallVector<T, 0> Items;
  T *End = nullptr;
};

// Remembers one answer about each of the types that were met last.
template <typename Answer> class TypeCache {
public:
  template <typename Ask> LLVM_ATTRIBUTE_ALWAYS_INLINE Answer get(const llvm::Type *T, Ask Find) {
    auto &[Key, Known] = Entries[scramble(T) >> (64 - Bits)];
    if (LLVM_UNLIKELY(Key != T)) {
      Known = Find();
      Key = T;
    }
    return Known;
  }

private:
  static constexpr unsigned Bits = 8;
  std::pair<const llvm::Type *, Answer> Entries[1U << Bits] = {};
};

} // namespace optimist
