//! The vector instruction sets, and the C text that stands before generated code on each.

/// The vector instructions that generated code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// AVX-512 F, VL, DQ and BW.
    Avx512,
    /// AVX2 with FMA, F16C and BMI2.
    Avx2,
    /// The C compiler's generic 128-bit vectors, for any processor.
    Portable,
}

macro_rules! headers {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!("../c/", $name, ".h"))),*)
    };
}

impl Target {
    /// Every target, the fastest first.
    pub const ALL: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Portable];

    pub fn name(self) -> &'static str {
        ["avx512", "avx2", "portable"][self as usize]
    }

    /// Whether this processor can run the target's code.
    #[cfg(target_arch = "x86_64")]
    pub fn runs_here(self) -> bool {
        macro_rules! has {
            ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        match self {
            Self::Avx512 => has!("avx512f", "avx512vl", "avx512dq", "avx512bw") && Self::Avx2.runs_here(),
            Self::Avx2 => has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt"),
            Self::Portable => true,
        }
    }

    /// Whether this processor can run the target's code.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn runs_here(self) -> bool {
        self == Self::Portable
    }

    /// The 32-bit lanes of one register.
    pub(crate) fn lanes(self) -> usize {
        match self {
            Self::Avx512 => 16,
            Self::Avx2 => 8,
            Self::Portable => 4,
        }
    }

    /// Whether a mask is a bit for each lane, under which cells of any size can be loaded and stored.
    pub(crate) fn has_mask_registers(self) -> bool {
        self == Self::Avx512
    }

    /// Wraps the functions of a translation unit, which then needs no compiler flag.
    pub(crate) fn wrap(self, functions: &str, with_vectors: bool) -> String {
        const AVX2: &str = "avx2,fma,f16c,bmi,bmi2,popcnt";
        let (features, primitives) = match self {
            Self::Avx512 => (
                Some(format!("{AVX2},avx512f,avx512vl,avx512dq,avx512bw")),
                headers!("lanes", "x86", "packed", "avx512", "avx512_packed", "avx512_tables", "x86_gather", "vector"),
            ),
            Self::Avx2 => (
                Some(AVX2.into()),
                headers!("lanes", "lane_masks", "x86", "packed", "avx2", "avx2_packed", "x86_gather", "vector"),
            ),
            Self::Portable => (None, headers!("lanes", "lane_masks", "portable", "portable_packed", "vector")),
        };
        let mut unit = String::from(headers!("scalar", "support", "copy"));
        if with_vectors {
            unit += &format!("#define RD_LANES {}\n{primitives}", self.lanes());
        }
        unit += functions;
        let Some(features) = features else { return unit };
        format!(
            "#if defined(__clang__)\n\
             #pragma clang attribute push(__attribute__((target(\"{features}\"))), apply_to = function)\n\
             #else\n\
             #pragma GCC target(\"{features}\")\n\
             #endif\n\
             #define RD_F16C\n\
             {unit}\
             #if defined(__clang__)\n\
             #pragma clang attribute pop\n\
             #endif\n"
        )
    }
}
