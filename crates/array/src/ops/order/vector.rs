//! Partitioning and a sorting network in vector registers, for any width of key and of register.
//!
//! Everything here is inlined into a caller that enables the registers' instructions. A closure
//! would not inherit them, so the loops are plain.

#![allow(unsafe_code, reason = "the partition loop has no room for bounds checks")]

use super::steps::Key;

/// The network sorts this many registers at most.
pub(super) const REGISTERS: usize = 16;

/// Partitioning reads this many registers from one side at a time. More would spill with AVX2.
const BATCH: usize = 4;

const MAX_LANES: usize = 16;

/// A set of vector instructions. A value exists only where the processor has them.
pub(super) trait Vectors<K: Key>: Copy {
    type Register: Copy;
    const LANES: usize = size_of::<Self::Register>() / size_of::<K>();

    fn splat(self, key: K) -> Self::Register;

    /// The keys of a short range from `first` on, and the greatest key in the lanes beyond its end.
    fn load(self, keys: &[K], first: usize) -> Self::Register;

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

/// The two ends of a partition in progress: `..left` is below the pivot, and `right..` is not.
struct Ends<K: Key, V: Vectors<K>> {
    vectors: V,
    pivot: V::Register,
    left: *mut K,
    right: *mut K,
}

impl<K: Key, V: Vectors<K>> Ends<K, V> {
    /// # Safety
    /// Each end has a gap with room for the registers, or the ends have one gap between them, of that
    /// room or more by whole registers.
    #[inline(always)]
    unsafe fn write(&mut self, registers: &[V::Register]) {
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
///
/// Two batches are always held aside, so the gaps beside the unread keys have room for two together.
/// Reading a third beside the narrower gap leaves room for one in each, and a held one is then written.
/// Writing that one, and not the one just read, keeps the loads ahead of the stores that steer them.
#[inline(always)]
pub(super) fn partition<K: Key, V: Vectors<K>>(vectors: V, keys: &mut [K], pivot: K) -> usize {
    let (length, batch) = (keys.len(), BATCH * V::LANES);
    assert!(length >= 2 * batch, "short ranges go to the network");
    let whole = keys.as_mut_ptr_range();
    // SAFETY: every read starts a batch or more before the end, and the gaps have the room described above.
    unsafe {
        let read = |source: *mut K| source.cast::<[V::Register; BATCH]>().read_unaligned();
        let mut unread = whole.start.add(batch)..whole.end.sub(batch);
        let (mut next, last) = (read(whole.start), read(unread.end));
        let mut ends = Ends { vectors, pivot: vectors.splat(pivot), left: whole.start, right: whole.end };
        for _ in 0..length % V::LANES {
            let key = unread.start.read();
            unread.start = unread.start.add(1);
            ends.left.write(key);
            ends.right.sub(1).write(key);
            ends.left = ends.left.add(usize::from(key < pivot));
            ends.right = ends.right.sub(usize::from(key >= pivot));
        }
        for _ in 2..length / batch {
            let source;
            if unread.start.offset_from(ends.left) <= ends.right.offset_from(unread.end) {
                source = unread.start;
                unread.start = source.add(batch);
            } else {
                source = unread.end.sub(batch);
                unread.end = source;
            }
            ends.write(&std::mem::replace(&mut next, read(source)));
        }
        let rest = read(unread.start);
        ends.write(&next);
        ends.write(&last);
        ends.write(&rest[..length % batch / V::LANES]);
        ends.left.offset_from_unsigned(whole.start)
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
    let mut working = [vectors.splat(K::MAX); N];
    for (number, register) in working.iter_mut().enumerate() {
        *register = vectors.load(keys, number * V::LANES);
    }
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

    // Only this copy is addressed as memory, so that the other can stay in registers.
    let registers = working;
    // SAFETY: a register is an array of `LANES` keys.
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
