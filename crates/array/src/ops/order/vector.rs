//! Partitioning and a sorting network in vector registers, for any width of key and of register.
//!
//! Everything here is inlined into a caller that enables the registers' instructions. A closure
//! would not inherit them, so the loops are plain.

#![allow(unsafe_code, reason = "the partition loop has no room for bounds checks")]

use super::steps::Key;

/// The network sorts this many registers at most.
pub(super) const REGISTERS: usize = 16;

/// Partitioning reads this many registers between two unpredictable choices of a side.
const BATCH: usize = REGISTERS / 2;

const MAX_LANES: usize = 16;

/// A set of vector instructions. A value exists only where the processor has them.
pub(super) trait Vectors<K: Key>: Copy {
    type Register: Copy;
    const LANES: usize = size_of::<Self::Register>() / size_of::<K>();

    fn splat(self, key: K) -> Self::Register;

    /// The lesser and the greater key of each lane.
    fn order(self, a: Self::Register, b: Self::Register) -> (Self::Register, Self::Register);

    /// Lane `i` takes the key of lane `i ^ flips`.
    fn exchange(self, keys: Self::Register, flips: usize) -> Self::Register;

    /// Lane `i` takes its key from `set` where `i & bit` is set, and else from `clear`.
    fn blend(self, clear: Self::Register, set: Self::Register, bit: usize) -> Self::Register;

    /// Writes the keys below `pivot` from `left` on and the others up to `right`, and counts the former.
    ///
    /// # Safety
    /// A register's room after `left` and one before `right` may be overwritten. They are the same
    /// room or do not overlap.
    unsafe fn split(self, keys: Self::Register, pivot: Self::Register, left: *mut K, right: *mut K) -> usize;
}

/// A partition in progress: `..left` is below the pivot, `right..` is not, and `unread` lies between.
struct Partition<K: Key, V: Vectors<K>> {
    vectors: V,
    pivot: V::Register,
    left: *mut K,
    unread: std::ops::Range<*mut K>,
    right: *mut K,
}

impl<K: Key, V: Vectors<K>> Partition<K, V> {
    /// Partitions whole groups of `N` registers while any is unread.
    ///
    /// # Safety
    /// The two gaps beside the unread keys have room for `2 * N` registers together.
    #[inline(always)]
    unsafe fn advance<const N: usize>(&mut self) {
        let count = N * V::LANES;
        // SAFETY: the keys read are unread ones. Taking them beside the narrower gap leaves room for
        // `N` registers in each, and writing them restores the sum.
        unsafe {
            while self.unread.end.offset_from_unsigned(self.unread.start) >= count {
                let source;
                if self.unread.start.offset_from(self.left) <= self.right.offset_from(self.unread.end) {
                    source = self.unread.start;
                    self.unread.start = source.add(count);
                } else {
                    source = self.unread.end.sub(count);
                    self.unread.end = source;
                }
                self.write(&source.cast::<[V::Register; N]>().read_unaligned());
            }
        }
    }

    /// # Safety
    /// Each gap has room for the registers, or the gaps have met and have exactly that room or more
    /// by whole registers.
    #[inline(always)]
    unsafe fn write<const N: usize>(&mut self, registers: &[V::Register; N]) {
        for &keys in registers {
            // SAFETY: the caller vouches for the room.
            unsafe {
                let below = self.vectors.split(keys, self.pivot, self.left, self.right);
                self.left = self.left.add(below);
                self.right = self.right.sub(V::LANES).add(below);
            }
        }
    }
}

/// Moves the keys below `pivot` to the front, and counts them.
#[inline(always)]
pub(super) fn partition<K: Key, V: Vectors<K>>(vectors: V, keys: &mut [K], pivot: K) -> usize {
    let (length, gap) = (keys.len(), BATCH * V::LANES);
    assert!(length >= 2 * gap, "short ranges go to the network");
    let ends = keys.as_mut_ptr_range();
    // SAFETY: a batch from each end is held aside, which opens the gaps that `advance` needs. They
    // meet once every other key is written, and the held keys fill them exactly.
    unsafe {
        let unread = ends.start.add(gap)..ends.end.sub(gap);
        let first = ends.start.cast::<[V::Register; BATCH]>().read_unaligned();
        let last = unread.end.cast::<[V::Register; BATCH]>().read_unaligned();
        let mut state = Partition { vectors, pivot: vectors.splat(pivot), left: ends.start, unread, right: ends.end };
        for _ in 0..length % V::LANES {
            let key = state.unread.start.read();
            state.unread.start = state.unread.start.add(1);
            state.left.write(key);
            state.right.sub(1).write(key);
            state.left = state.left.add(usize::from(key < pivot));
            state.right = state.right.sub(usize::from(key >= pivot));
        }
        state.advance::<BATCH>();
        state.advance::<1>();
        state.write(&first);
        state.write(&last);
        state.left.offset_from_unsigned(ends.start)
    }
}

/// Sorts up to [`REGISTERS`] registers of keys.
#[inline(always)]
pub(super) fn sort_short<K: Key, V: Vectors<K>>(vectors: V, keys: &mut [K]) {
    match keys.len().div_ceil(V::LANES) {
        0..=2 => sort_in_registers::<K, V, 2>(vectors, keys),
        3..=4 => sort_in_registers::<K, V, 4>(vectors, keys),
        5..=8 => sort_in_registers::<K, V, 8>(vectors, keys),
        _ => sort_in_registers::<K, V, REGISTERS>(vectors, keys),
    }
}

/// Batcher's bitonic network. Wire `w` is lane `w / N` of register `w % N`, so that the short
/// comparisons, which are most of them, are between registers and need no shuffle.
#[inline(always)]
fn sort_in_registers<K: Key, V: Vectors<K>, const N: usize>(vectors: V, keys: &mut [K]) {
    let mut registers = [vectors.splat(K::MAX); N];
    // SAFETY: a register is an array of `LANES` keys.
    let wires = unsafe { std::slice::from_raw_parts_mut(registers.as_mut_ptr().cast::<K>(), N * V::LANES) };
    wires[..keys.len()].copy_from_slice(keys);

    // The copy is never addressed as memory, so it can stay in registers.
    let mut working = registers;
    macro_rules! merge {
        ($($size:literal: $($distance:literal)*;)*) => {$(
            if const { $size <= N * V::LANES } {
                compare(vectors, &mut working, $size - 1);
                $(compare(vectors, &mut working, $distance);)*
            }
        )*};
    }
    merge! { 2:; 4: 1; 8: 2 1; 16: 4 2 1; 32: 8 4 2 1; 64: 16 8 4 2 1; 128: 32 16 8 4 2 1; 256: 64 32 16 8 4 2 1; }
    const { assert!(V::LANES <= MAX_LANES && N <= REGISTERS, "the merges above end at 256 wires") };
    registers = working;

    // SAFETY: as above.
    let wires = unsafe { std::slice::from_raw_parts(registers.as_ptr().cast::<K>(), N * V::LANES) };
    let (columns, rest) = keys.as_chunks_mut::<N>();
    for (lane, column) in columns.iter_mut().enumerate() {
        for (register, key) in column.iter_mut().enumerate() {
            *key = wires[register * V::LANES + lane];
        }
    }
    for (register, key) in rest.iter_mut().enumerate() {
        *key = wires[register * V::LANES + columns.len()];
    }
}

/// Orders each wire `w` with wire `w ^ flips`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn compare<K: Key, V: Vectors<K>, const N: usize>(vectors: V, registers: &mut [V::Register; N], flips: usize) {
    let lane_flips = flips / N;
    for first in 0..N {
        let second = first ^ (flips % N);
        if second < first {
            continue;
        }
        if lane_flips == 0 {
            (registers[first], registers[second]) = vectors.order(registers[first], registers[second]);
        } else {
            let (low, high) = vectors.order(registers[first], vectors.exchange(registers[second], lane_flips));
            let upper = 1 << lane_flips.ilog2();
            registers[second] = vectors.exchange(vectors.blend(high, low, upper), lane_flips);
            registers[first] = vectors.blend(low, high, upper);
        }
    }
}
