//! Moves cells between lanes and memory: as a slice, by strides or by a place for each lane.
//!
//! Every access is held within its storage, so an index that is out of bounds, as those of inactive
//! lanes may be, reads zero or another cell and is harmless.

use std::slice::from_raw_parts_mut;

use raido_ir::ScalarType::I64;

use super::arithmetic::{DISPATCH, word_of};
use super::array::Array;
use super::lanes::{Affine, Cells, GROUP, LEVELS, Lanes, Lockstep, VECTOR};

/// What a lane costs where each has a place of its own.
const GATHER: usize = 6;

/// `$body` with `T` standing for the unsigned type of `$size` bytes.
macro_rules! sized {
    ($size:expr, $body:expr) => {
        sized!($size, $body, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    ($size:expr, $body:expr, $($bytes:pat => $ty:ty),*) => {
        match $size {
            $($bytes => {
                type T = $ty;
                $body
            })*
        }
    };
}

/// # Safety
/// There is such a cell.
#[allow(clippy::unnecessary_cast, reason = "one of the sizes is a word's")]
pub unsafe fn read(cells: *const u8, at: usize, size: usize) -> u64 {
    // SAFETY: the caller says so.
    unsafe { sized!(size, *cells.cast::<T>().add(at) as u64) }
}

/// # Safety
/// There is such a cell, and it may be written.
#[allow(clippy::unnecessary_cast, reason = "one of the sizes is a word's")]
pub unsafe fn write(cells: *mut u8, at: usize, size: usize, bits: u64) {
    // SAFETY: the caller says so.
    unsafe { sized!(size, *cells.cast::<T>().add(at) = bits as T) }
}

/// One level of a copy: its extent, and its steps in the target and in the source.
type Level = (usize, isize, isize);

/// # Safety
/// Every place is within its side, and the sides do not overlap.
unsafe fn copy_levels<T: Copy>(target: *mut T, source: *const T, [inner, middle, outer]: [Level; LEVELS]) {
    /// # Safety
    /// As above, for the run that starts at each pair.
    #[inline(always)]
    unsafe fn each_run<T>(
        target: *mut T,
        source: *const T,
        [middle, outer]: [Level; 2],
        run: impl Fn(*mut T, *const T),
    ) {
        for i in 0..outer.0 as isize {
            for j in 0..middle.0 as isize {
                // SAFETY: the caller says so.
                unsafe { run(target.offset(i * outer.1 + j * middle.1), source.offset(i * outer.2 + j * middle.2)) };
            }
        }
    }
    let runs = [middle, outer];
    // SAFETY: the caller says so.
    unsafe {
        match inner {
            // A constant length needs no call.
            (VECTOR, 1, 1) => each_run(target, source, runs, |to, from| to.copy_from_nonoverlapping(from, VECTOR)),
            (extent, 1, 1) => each_run(target, source, runs, |to, from| to.copy_from_nonoverlapping(from, extent)),
            (extent, 1, 0) => each_run(target, source, runs, |to, from| from_raw_parts_mut(to, extent).fill(*from)),
            (extent, step_to, step_from) => each_run(target, source, runs, |to, from| {
                (0..extent as isize).for_each(|k| *to.offset(k * step_to) = *from.offset(k * step_from));
            }),
        }
    }
}

impl Lockstep<'_> {
    /// A cell of `size` bytes for each lane.
    pub fn spread(&self, value: &Lanes, size: usize) -> Cells {
        let count = self.grid.count;
        if let Lanes::Varying(cells) = value
            && cells.count == count
        {
            return cells.clone();
        }
        self.spend(count, 0);
        let result = Cells::fresh(count);
        // SAFETY: the register is fresh, and holds a block of words.
        let words = unsafe { from_raw_parts_mut(result.start.cast::<u64>(), (count * size).div_ceil(8)) };
        match value {
            Lanes::Uniform(bits) => words.fill(word_of(*bits, size)),
            Lanes::Affine(index) => self.count_out(*index, words),
            Lanes::Varying(cells) => {
                assert!(count.is_multiple_of(cells.count), "a grid grows by whole rows");
                let levels = [(cells.count, 1, 1), (count / cells.count, cells.count as isize, 0), (1, 0, 0)];
                // SAFETY: the rows fill the lanes exactly.
                unsafe { sized!(size, copy_levels::<T>(result.start.cast(), cells.start.cast(), levels)) }
            }
        }
        result
    }

    fn count_out(&self, index: Affine, words: &mut [u64]) {
        let [inner, middle, _] = self.grid.extents;
        for (row, words) in words.chunks_exact_mut(inner).enumerate() {
            let distance = |level: usize, at: usize| index.steps[level].wrapping_mul(at as i64);
            let mut value = index.base.wrapping_add(distance(1, row % middle)).wrapping_add(distance(2, row / middle));
            for word in words {
                *word = value.cast_unsigned();
                value = value.wrapping_add(index.steps[0]);
            }
        }
    }

    /// `places`, if they are affine and all within the array's storage.
    fn strided(&self, array: &Array, places: &Lanes) -> Option<Affine> {
        let places = places.as_affine()?;
        let (least, most) = places.range(&self.grid)?;
        (least >= 0 && (most as usize) < array.capacity()).then_some(places)
    }

    /// The levels of a copy from `places` to the lanes, the one that is best walked first.
    fn levels(&self, places: Affine, size: usize) -> [Level; LEVELS] {
        let (numbers, count) = (self.grid.numbers(), self.grid.count);
        if places.steps == numbers.steps {
            self.spend(count, 0);
            return [(count, 1, 1), (1, 0, 0), (1, 0, 0)];
        }
        let mut levels: [Level; LEVELS] = std::array::from_fn(|level| {
            (self.grid.extents[level], numbers.steps[level] as isize, places.steps[level] as isize)
        });
        // Short runs are all overhead, and long steps use a fraction of each cache line.
        let penalty = |&(extent, lane, memory): &Level| {
            let per_run = if extent == VECTOR { DISPATCH / 16 } else { DISPATCH / 4 };
            let per_cell = if lane == 1 && (memory == 0 || memory == 1) { 1 } else { 3 };
            count / extent * per_run + count * (per_cell + memory.unsigned_abs().saturating_mul(size).min(128) / 16)
        };
        levels.sort_by_key(penalty);
        self.spend(count, penalty(&levels[0]));
        levels
    }

    /// Runs `visit` on a place for each lane.
    pub fn with_places<R>(&self, places: &Lanes, visit: impl FnOnce(&[u64]) -> R) -> R {
        let places = self.spread(places, 8);
        self.spend(GATHER * places.count, 0);
        // SAFETY: there is a word for each lane.
        visit(unsafe { std::slice::from_raw_parts(places.start.cast(), places.count) })
    }

    /// `places` in the `chosen` lanes, and a place outside every array in the others.
    pub fn only_in(&self, chosen: &Lanes, places: &Lanes) -> Lanes {
        self.select(chosen, places, &Lanes::index(-1), I64)
    }

    pub fn load(&self, array: &Array, places: &Lanes) -> Lanes {
        let (cells, capacity, size, count) = (array.cells(), array.capacity(), array.elem.bytes(), self.grid.count);
        self.spend(0, DISPATCH);
        if let Lanes::Uniform(place) = *places {
            // SAFETY: the place is checked.
            let cell = (place < capacity as u64).then(|| unsafe { read(cells, place as usize, size) });
            return Lanes::Uniform(cell.unwrap_or(0));
        }
        let Some(strided) = self.strided(array, places) else {
            let result = Cells::fresh(count);
            self.with_places(places, |places| {
                sized!(size, {
                    for (lane, &place) in places.iter().enumerate() {
                        // SAFETY: the place is checked, and the register is fresh.
                        unsafe {
                            let cell = if place < capacity as u64 { *cells.cast::<T>().add(place as usize) } else { 0 };
                            *result.start.cast::<T>().add(lane) = cell;
                        }
                    }
                })
            });
            return Lanes::Varying(result);
        };
        let (first, levels) = (cells.wrapping_add(strided.base as usize * size), self.levels(strided, size));
        // A kernel may start in any lane, and reads on to the end of its group.
        if array.is_frozen && levels[0] == (count, 1, 1) && strided.base as usize + count + GROUP <= capacity {
            // SAFETY: that much is within the storage, which outlasts the step.
            return Lanes::Varying(unsafe { Cells::lent(first, count) });
        }
        let result = Cells::fresh(count);
        // SAFETY: the places are checked, and the register is fresh.
        unsafe { sized!(size, copy_levels::<T>(result.start.cast(), first.cast(), levels)) };
        Lanes::Varying(result)
    }

    /// Writes in every lane, active or not, to an array that is being built or is held alone.
    pub fn store(&self, array: &Array, places: &Lanes, value: &Lanes) {
        let (cells, capacity, size) = (array.cells(), array.capacity(), array.elem.bytes());
        self.spend(0, DISPATCH);
        if let (&Lanes::Uniform(place), &Lanes::Uniform(bits)) = (places, value) {
            if place < capacity as u64 {
                // SAFETY: the place is checked.
                unsafe { write(cells, place as usize, size, bits) };
            }
            return;
        }
        let values = self.spread(value, size);
        // A level that stays in one place must be walked in order, so that its last value is the one to stay.
        let moves = |places: &Affine| places.steps.iter().zip(self.grid.extents).all(|(&step, n)| step != 0 || n == 1);
        match self.strided(array, places).filter(moves) {
            Some(strided) => {
                let first = cells.wrapping_add(strided.base as usize * size);
                let levels = self.levels(strided, size).map(|(extent, lane, memory)| (extent, memory, lane));
                // SAFETY: the places are checked, and cells that are being written are never lent.
                unsafe { sized!(size, copy_levels::<T>(first.cast(), values.start.cast(), levels)) }
            }
            None => self.with_places(places, |places| {
                sized!(size, {
                    for (lane, &place) in places.iter().enumerate().filter(|&(_, &place)| place < capacity as u64) {
                        // SAFETY: the place is checked, and there is a value for each lane.
                        unsafe { *cells.cast::<T>().add(place as usize) = *values.start.cast::<T>().add(lane) };
                    }
                })
            }),
        }
    }
}
