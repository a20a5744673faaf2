# frozen_string_literal: true

# Eager operators, each of which makes a new array, beside the original CArray.
Bench.suite raido: "raido/carray", rival: "carray", peer: "CArray" do
  operations = {
    "a + b" => [:float64, ->(a, b, _) { -> { a + b } }],
    "a * 2.5" => [:float64, ->(a, _, _) { -> { a * 2.5 } }],
    "a + b * c" => [:float64, ->(a, b, c) { -> { a + (b * c) } }],
    "a / b, float32" => [:float32, ->(a, b, _) { -> { a / b } }],
    "a - b, int32" => [:int32, ->(a, b, _) { -> { a - b } }],
    "a < b" => [:float64, ->(a, b, _) { -> { a < b } }],
    "a.sqrt" => [:float64, ->(a, _, _) { -> { a.sqrt } }],
    "a.exp" => [:float64, ->(a, _, _) { -> { a.exp } }],
    "a.sin" => [:float64, ->(a, _, _) { -> { a.sin } }],
    "a.sum" => [:float64, ->(a, _, _) { -> { a.sum } }]
  }

  numbers = lambda do |type, *shape|
    [97, 89, 83].map { |period| (CArray.int32(*shape).seq!(3, 7) % period).to_type(type) + 1 }
  end

  [10, 10**4, 10**6, 10**7].each do |cells|
    operations.each do |name, (type, operation)|
      also = cells == 10 && name == "a + b" ? %w[cold] : []
      row(name, group: cells == 10 ? "small calls" : "operators", cells:, tolerance: 1e-6, also:) do
        operation.call(*numbers.call(type, cells))
      end
    end
  end

  # CArray 2 takes an axis without its keyword.
  sum = ->(a, axis, side) { side == :raido ? -> { a.sum(axis:) } : -> { a.sum(axis) } }
  [[1001, 999], [333_333, 3]].product([0, 1]) do |shape, axis|
    row "sum of #{shape.join(' x ')} over axis #{axis}", group: "axes and views", cells: shape.inject(:*) do |side|
      sum.call(numbers.call(:float64, *shape).first, axis, side)
    end
  end

  {
    "strided sum" => ->(a, _) { -> { a[nil, [nil, 2]].sum } },
    "reversed + b" => ->(a, b) { -> { a[nil, -1..0] + b } },
    "transposed copy" => ->(a, _) { -> { a.transpose + 0 } },
    "selected sum" => ->(a, b) { -> { a[b > 45].sum } },
    "masked a * b, summed" => ->(a, b) { (a[a < 10] = UNDEF) && -> { (a * b).sum } }
  }.each do |name, operation|
    row name, group: "axes and views", cells: 1001 * 999 do
      operation.call(*numbers.call(:float64, 1001, 999).first(2))
    end
  end
end
