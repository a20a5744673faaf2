# frozen_string_literal: true

# Numo's everyday methods, beside the original Numo::NArray.
Bench.suite raido: "raido/numo", rival: "numo/narray", peer: "Numo" do
  operations = {
    "a + b" => ->(a, b) { -> { a + b } },
    "a * 2.5" => ->(a, _) { -> { a * 2.5 } },
    "2.5 * a" => ->(a, _) { -> { 2.5 * a } },
    "a.inplace * 1" => ->(a, _) { -> { a.inplace * 1 } },
    "a < b" => ->(a, b) { -> { Numo::Int8.cast(a < b) } },
    "sqrt(a)" => ->(a, _) { -> { Numo::NMath.sqrt(a) } },
    "sin(a)" => ->(a, _) { -> { Numo::NMath.sin(a) } },
    "a.sum" => ->(a, _) { -> { a.sum } },
    "a.max" => ->(a, _) { -> { a.max } },
    "a.dot(b)" => ->(a, b) { -> { a.dot(b) } },
    "a.sort" => ->(a, _) { -> { a.sort } },
    "a.dup" => ->(a, _) { -> { a.dup } }
  }
  subscripts = {
    "a[3]" => ->(a, _) { -> { a[3] } },
    "a[3] = 1.5" => ->(a, _) { -> { a[3] = 1.5 } },
    "a[2..7]" => ->(a, _) { -> { a[2..7] } }
  }

  numbers = lambda do |type, *shape|
    [97, 89].map { |period| Numo.const_get(type).cast((Numo::Int32.new(*shape).seq(3, 7) % period) + 1) }
  end

  { "small calls" => [10, operations.merge(subscripts)], "operators" => [10**6, operations] }.each do |group, part|
    cells, rows = part
    rows.each do |name, operation|
      also = cells == 10 && name == "a + b" ? %w[cold] : []
      row(name, group:, cells:, also:) { operation.call(*numbers.call(:DFloat, cells)) }
    end
  end

  along_axes = {
    "a.sum(0)" => ->(a, _) { -> { a.sum(0) } },
    "a.max(1)" => ->(a, _) { -> { a.max(1) } },
    "a.cumsum(1)" => ->(a, _) { -> { a.cumsum(1) } },
    "a - row" => ->(a, b) { -> { a - b[0, true] } },
    "a.transpose.dup" => ->(a, _) { -> { a.transpose.dup } },
    "a.reverse(1) + b" => ->(a, b) { -> { a.reverse(1) + b } }
  }
  [[1001, 999], [333_333, 3]].product(along_axes.to_a) do |shape, (name, operation)|
    row "#{name}, #{shape.join(' x ')}", group: "axes and views", cells: shape.inject(:*) do
      operation.call(*numbers.call(:DFloat, *shape))
    end
  end

  {
    "a[a < b]" => ->(a, b) { -> { a[a < b].dup } },
    "a[places]" => ->(a, b) { Numo::Int32.cast(b * 10_007).then { |places| -> { a[places].dup } } },
    "a[a < b] = 0" => ->(a, b) { -> { a.dup.tap { |copy| copy[a < b] = 0 } } },
    "bincount" => ->(a, _) { Numo::Int32.cast(a).then { |labels| -> { labels.bincount } } }
  }.each do |name, operation|
    row(name, group: "selections", cells: 1_000_003) { operation.call(*numbers.call(:DFloat, 1_000_003)) }
  end

  %i[UInt8 Int16 Int64 SFloat DComplex].each do |type|
    row "(a * b + a).abs, #{type}", group: "types", cells: 1_000_003 do
      a, b = numbers.call(type, 1_000_003)
      -> { ((a * b) + a).abs }
    end
  end

  [100, 10_007].each do |cells|
    row "heat, 100 steps", group: "stepping", cells: do
      start, = numbers.call(:DFloat, cells)
      lambda do
        rod = start.dup
        100.times { rod[1..-2] += 0.1 * (rod[0..-3] - (2.0 * rod[1..-2]) + rod[2..]) }
        rod
      end
    end
  end
end
