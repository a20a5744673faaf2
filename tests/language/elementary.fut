-- Each elementary function is wired to the right operation.

-- ==
-- entry: exponentials
-- input { 8.0 } output { [2.8284271, 2.0, 2980.9580, 2.0794415, 3.0, 0.90308999, 2.1972246, 10.0] }
entry exponentials (x: f64) = f64.([sqrt x, cbrt x, exp x, log x, log2 x, log10 x, log1p x, hypot x 6])

-- ==
-- entry: circular
-- input { 0.5f32 }
-- output { [0.47942554f32, 0.87758256f32, 0.54630249f32, 0.52359878f32, 1.0471976f32, 0.46364761f32, 2.6779450f32] }
entry circular (x: f32) = f32.([sin x, cos x, tan x, asin x, acos x, atan x, atan2 x (-1)])

-- ==
-- entry: half_turns
-- input { 0.25 } output { [0.70710678, 0.70710678, 1.0, 0.080430623, 0.41956938, 0.077979130, 0.92202087] }
entry half_turns (x: f64) = f64.([sinpi x, cospi x, tanpi x, asinpi x, acospi x, atanpi x, atan2pi x (-1)])

-- ==
-- entry: hyperbolic
-- input { 0.5 } output { [0.52109531, 1.1276260, 0.46211716, 0.48121183, 0.96242365, 0.54930614] }
entry hyperbolic (x: f64) = f64.([sinh x, cosh x, tanh x, asinh x, acosh (x + 1), atanh x])

-- ==
-- entry: special
-- input { 0.5 } output { [1.7724539, 0.57236494, 0.52049988, 0.47950012] }
entry special (x: f64) = f64.([gamma x, lgamma x, erf x, erfc x])
