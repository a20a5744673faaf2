# For all Ruby code: rubocop --config ruby/.rubocop.yml ruby benchmarks/ruby examples
AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false

Layout/LineLength:
  Max: 120

Style/StringLiterals:
  EnforcedStyle: double_quotes

# On an array these are elementwise operations, which the suggested predicates and ranges are not.
Style/NumericPredicate:
  Enabled: false

# Formulas name their variables as mathematics does, and the interfaces fix names such as `log1p` and `is_nan`.
Naming/MethodParameterName:
  MinNameLength: 1
Naming/VariableNumber:
  Enabled: false
Naming/PredicateName:
  Enabled: false

# Keywords are part of the interfaces too.
Metrics/ParameterLists:
  CountKeywordArgs: false

# Tests and numerical programs are lists of steps, and compare floats exactly on purpose.
Metrics:
  Exclude: &programs
    - test/**/*
    - ../benchmarks/ruby/suites/**/*
    - ../examples/**/*
Lint/FloatComparison:
  Exclude: *programs
Style/Documentation:
  Exclude: *programs
Metrics/CyclomaticComplexity:
  Max: 10
Metrics/PerceivedComplexity:
  Max: 10
Metrics/AbcSize:
  Max: 25
Metrics/BlockLength:
  Exclude: *programs
Metrics/MethodLength:
  Max: 15
Metrics/ClassLength:
  Max: 250
Metrics/ModuleLength:
  Max: 250
