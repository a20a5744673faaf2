//! The AVX2 and AVX-512 instructions behind [`Vectors`]. Both treat a wide key as two 32-bit words
//! wherever keys only move.

#![allow(unsafe_code, reason = "vector instructions")]

use std::arch::x86_64::*;

use super::steps::{Key, Steps};
use super::vector::{self, REGISTERS, Vectors};

/// The AVX-512 and the AVX2 steps, where the processor has them.
pub(super) fn steps<K: Key>() -> [Option<Steps<K>>; 2] {
    macro_rules! steps {
        ($vectors:ident, $feature:tt) => {{
            #[target_feature(enable = $feature, enable = "popcnt")]
            fn sort_short<K: Key>(keys: &mut [K]) {
                vector::sort_short($vectors, keys)
            }
            #[target_feature(enable = $feature, enable = "popcnt")]
            fn partition<K: Key>(keys: &mut [K], pivot: K) -> usize {
                vector::partition($vectors, keys, pivot)
            }
            (is_x86_feature_detected!($feature) && is_x86_feature_detected!("popcnt")).then_some(Steps {
                short: REGISTERS * <$vectors as Vectors<K>>::LANES,
                // SAFETY: the features have just been detected.
                sort_short: |keys| unsafe { sort_short(keys) },
                // SAFETY: as above.
                partition: |keys, pivot| unsafe { partition(keys, pivot) },
            })
        }};
    }
    [steps!(Avx512, "avx512f"), steps!(Avx2, "avx2")]
}

const fn words<K>() -> i32 {
    size_of::<K>() as i32 / 4
}

const fn is_wide<K>() -> bool {
    words::<K>() == 2
}

/// For each set of a register's `SETS.ilog2()` lanes, the order of words that puts that set first.
const fn compressions<const SETS: usize>() -> [[u8; 8]; SETS] {
    let words_in_lane = 8 / SETS.ilog2() as usize;
    let mut table = [[0; 8]; SETS];
    let mut set = 0;
    while set < SETS {
        let (mut word, mut front, mut back) = (0, 0, set.count_ones() as usize * words_in_lane);
        while word < 8 {
            let next = if set >> (word / words_in_lane) & 1 == 1 { &mut front } else { &mut back };
            table[set][*next] = word as u8;
            *next += 1;
            word += 1;
        }
        set += 1;
    }
    table
}

static NARROW_COMPRESSIONS: [[u8; 8]; 256] = compressions();
static WIDE_COMPRESSIONS: [[u8; 8]; 16] = compressions();

#[derive(Clone, Copy)]
struct Avx2;

impl Avx2 {
    // SAFETY: a register is any eight words.
    const WORDS: __m256i = unsafe { std::mem::transmute([0_i32, 1, 2, 3, 4, 5, 6, 7]) };
}

impl<K: Key> Vectors<K> for Avx2 {
    type Register = __m256i;

    #[inline(always)]
    fn splat(self, key: K) -> __m256i {
        // SAFETY: `self` stands for AVX2.
        unsafe { if is_wide::<K>() { _mm256_set1_epi64x(key.into()) } else { _mm256_set1_epi32(key.into() as i32) } }
    }

    #[inline(always)]
    fn load(self, keys: &[K], first: usize) -> __m256i {
        let (source, count) = (keys.as_ptr().wrapping_add(first), keys.len() as i32 - first as i32);
        // SAFETY: `self` stands for AVX2, and only the words within `keys` are read.
        unsafe {
            let within = _mm256_cmpgt_epi32(_mm256_set1_epi32(count * words::<K>()), Self::WORDS);
            _mm256_blendv_epi8(self.splat(K::MAX), _mm256_maskload_epi32(source.cast(), within), within)
        }
    }

    #[inline(always)]
    fn order(self, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
        // SAFETY: `self` stands for AVX2.
        unsafe {
            if is_wide::<K>() {
                let swap = _mm256_cmpgt_epi64(a, b);
                (_mm256_blendv_epi8(a, b, swap), _mm256_blendv_epi8(b, a, swap))
            } else {
                (_mm256_min_epi32(a, b), _mm256_max_epi32(a, b))
            }
        }
    }

    #[inline(always)]
    fn exchange(self, keys: __m256i, flips: usize) -> __m256i {
        // SAFETY: `self` stands for AVX2.
        unsafe {
            let flips = _mm256_set1_epi32(flips as i32 * words::<K>());
            _mm256_permutevar8x32_epi32(keys, _mm256_xor_si256(Self::WORDS, flips))
        }
    }

    #[inline(always)]
    fn blend(self, clear: __m256i, set: __m256i, bit: usize) -> __m256i {
        // SAFETY: `self` stands for AVX2.
        unsafe {
            let bit = _mm256_set1_epi32(bit as i32 * words::<K>());
            _mm256_blendv_epi8(clear, set, _mm256_cmpeq_epi32(_mm256_and_si256(Self::WORDS, bit), bit))
        }
    }

    #[inline(always)]
    unsafe fn split(self, keys: __m256i, pivot: __m256i, left: *mut K, right: *mut K) -> usize {
        // SAFETY: `self` stands for AVX2, and the caller vouches for the room.
        unsafe {
            let (below, table) = if is_wide::<K>() {
                (_mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(pivot, keys))), &WIDE_COMPRESSIONS[..])
            } else {
                (_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(pivot, keys))), &NARROW_COMPRESSIONS[..])
            };
            let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(table[below as usize])));
            let keys = _mm256_permutevar8x32_epi32(keys, order);
            left.cast::<__m256i>().write_unaligned(keys);
            right.cast::<__m256i>().sub(1).write_unaligned(keys);
            below.count_ones() as usize
        }
    }
}

#[derive(Clone, Copy)]
struct Avx512;

impl Avx512 {
    // SAFETY: a register is any sixteen words.
    const WORDS: __m512i = unsafe { std::mem::transmute([0_i32, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) };
}

impl<K: Key> Vectors<K> for Avx512 {
    type Register = __m512i;

    #[inline(always)]
    fn splat(self, key: K) -> __m512i {
        // SAFETY: `self` stands for AVX-512.
        unsafe { if is_wide::<K>() { _mm512_set1_epi64(key.into()) } else { _mm512_set1_epi32(key.into() as i32) } }
    }

    #[inline(always)]
    fn load(self, keys: &[K], first: usize) -> __m512i {
        let (source, count) = (keys.as_ptr().wrapping_add(first), keys.len() as i32 - first as i32);
        // SAFETY: `self` stands for AVX-512, and only the words within `keys` are read.
        unsafe {
            let within = _mm512_cmpgt_epi32_mask(_mm512_set1_epi32(count * words::<K>()), Self::WORDS);
            _mm512_mask_loadu_epi32(self.splat(K::MAX), within, source.cast())
        }
    }

    #[inline(always)]
    fn order(self, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
        // SAFETY: `self` stands for AVX-512.
        unsafe {
            if is_wide::<K>() {
                (_mm512_min_epi64(a, b), _mm512_max_epi64(a, b))
            } else {
                (_mm512_min_epi32(a, b), _mm512_max_epi32(a, b))
            }
        }
    }

    #[inline(always)]
    fn exchange(self, keys: __m512i, flips: usize) -> __m512i {
        // SAFETY: `self` stands for AVX-512.
        unsafe {
            let flips = _mm512_set1_epi32(flips as i32 * words::<K>());
            _mm512_permutexvar_epi32(_mm512_xor_si512(Self::WORDS, flips), keys)
        }
    }

    #[inline(always)]
    fn blend(self, clear: __m512i, set: __m512i, bit: usize) -> __m512i {
        // SAFETY: `self` stands for AVX-512.
        unsafe {
            let bit = _mm512_set1_epi32(bit as i32 * words::<K>());
            _mm512_mask_blend_epi32(_mm512_test_epi32_mask(Self::WORDS, bit), clear, set)
        }
    }

    #[inline(always)]
    unsafe fn split(self, keys: __m512i, pivot: __m512i, left: *mut K, right: *mut K) -> usize {
        // Compressing into a register and then storing is many times quicker on AMD than compressing into memory.
        // SAFETY: `self` stands for AVX-512, and the caller vouches for the room.
        unsafe {
            if is_wide::<K>() {
                let below = _mm512_cmplt_epi64_mask(keys, pivot);
                let count = below.count_ones() as usize;
                left.cast::<__m512i>().write_unaligned(_mm512_maskz_compress_epi64(below, keys));
                let others = _mm512_maskz_compress_epi64(!below, keys);
                _mm512_mask_storeu_epi64(right.sub(8 - count).cast(), (0xff_u32 >> count) as u8, others);
                count
            } else {
                let below = _mm512_cmplt_epi32_mask(keys, pivot);
                let count = below.count_ones() as usize;
                left.cast::<__m512i>().write_unaligned(_mm512_maskz_compress_epi32(below, keys));
                let others = _mm512_maskz_compress_epi32(!below, keys);
                _mm512_mask_storeu_epi32(right.sub(16 - count).cast(), (0xffff_u32 >> count) as u16, others);
                count
            }
        }
    }
}
